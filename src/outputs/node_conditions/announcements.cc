#include "outputs/node_conditions/announcements.h"

#include <algorithm>
#include <set>
#include <span>

#include "base/text.h"

namespace gpuwitness::node_conditions {
namespace {

constexpr size_t kMaxMessageLength = 1000;
constexpr Duration kEventsLive = 1h;
constexpr size_t kMaxClosings = 64;

// "Xid119", "FellOffBus"
std::string reason_of(const Incident& one) {
  std::string reason;
  for (const std::string_view word : split(name(one.kind), "_")) reason += capitalised(word);
  return one.code ? reason + std::to_string(*one.code) : reason;
}

// Ends a condition's message, so that an agent without a ledger can still tell what it was about.
constexpr std::string_view kOutOfService = " Out of service in boot ";

std::string short_boot(const Report& report) { return sanitize(report.boot.substr(0, 8)); }

std::string out_of_service(const Report& report, Action action) {
  std::vector<std::string> addresses;
  for (const GpuReport& gpu : report.gpus) {
    const bool needs_it = std::ranges::any_of(report.incidents, [&](const Incident& one) {
      const bool hits_it =
          one.pci == gpu.pci || one.id == gpu.kept_out_by || std::ranges::count(one.cuts_off, gpu.pci) > 0;
      return hits_it && one.keeps_out_of_service && std::max(one.action, Action::kResetGpu) == action;
    });
    if (needs_it) addresses.push_back(gpu.pci.text());
  }
  return fmt::format("{}{}: {}.", kOutOfService, short_boot(report),
                     addresses.empty() ? "the node" : join(addresses, ", "));
}

class Events {
 public:
  explicit Events(const Report& report) : report_(report) {}

  void add(std::string_view key, kube_api::Event event) {
    const std::string about = event.pod ? event.pod->uid : report_.node;
    event.name = kube_api::event_name(fmt::format("{}/{}/{}", about, event.reason, key));
    event.message = sanitize(event.message, kMaxMessageLength);
    if (names_.insert(event.name).second) all.push_back(std::move(event));
  }

  void add_incident(const Incident& one, bool to_pods) {
    const std::string key = fmt::format("{}/{}", one.id, name(one.action));
    const bool about_gpus =
        one.pci ? std::ranges::count(report_.gpus, one.pci, &GpuReport::pci) > 0 : one.kind == Kind::kXid;
    kube_api::Event event{
        .reason = (about_gpus ? "Gpu" : "GpuNode") + capitalised(name(one.severity)),
        .message = fmt::format("{}: {}. {} [{}]", title_on_subject(one), one.summary, one.remedy, name(one.action)),
        .at = one.opened};
    if (!to_pods) return add(key, event);
    for (const Workload& workload : one.workloads) {
      event.pod = workload;
      if (!workload.uid.empty()) add(key, event);  // without it, kubectl describe would not show the Event
    }
  }

  // It says what ended the incident, and never that the GPU is well: another incident may be open.
  void add_closing(const Incident& one) {
    const ClosedBy by = one.closed_by.value_or(ClosedBy::kOperator);
    add(one.id, {.warning = false,
                 .reason = "GpuIncidentClosed",
                 .message = fmt::format("{}: closed by {}{}.", title_on_subject(one), name(by),
                                        is_on_trust(by) ? ", without evidence of a repair" : ""),
                 .at = one.closed.value_or(report_.at)});
  }

  std::vector<kube_api::Event> all;

 private:
  const Report& report_;
  std::set<std::string> names_;
};

}  // namespace

std::vector<Condition> conditions_of(const Report& report) {
  std::vector<Condition> conditions;
  for (const kube_api::GpuCondition& remedy : kube_api::kGpuConditions) {
    Condition& condition = conditions.emplace_back(Condition{std::string(remedy.type)});
    std::vector<std::string> lines;
    for (const Incident& one : report.incidents) {
      if (!one.keeps_out_of_service || std::max(one.action, Action::kResetGpu) != remedy.action) continue;
      if (lines.empty()) condition.reason = reason_of(one);
      lines.push_back(fmt::format("{}: {}. {}", title_on_subject(one), one.summary, one.remedy));
    }
    if (!lines.empty()) {
      condition.status = "True";
      condition.message = sanitize(join(lines, " "), kMaxMessageLength) + out_of_service(report, remedy.action);
    } else if (report.certain) {
      condition = {condition.type, "False", "NoSuchFault",
                   fmt::format("No GPU is out of service for want of {}.", remedy.remedy)};
    } else {
      condition = {condition.type, "Unknown", "CannotTell",
                   "The kernel log or a GPU cannot be read, or a fault is not certain; gpuwitness status says which."};
    }
  }
  return conditions;
}

std::optional<InheritedFaults::Fault> inherited_fault(const Condition& condition, bool renewed_since_boot,
                                                      const Report& report) {
  constexpr size_t kMaxGpus = 256;
  const auto* remedy = std::ranges::find(kube_api::kGpuConditions, condition.type, &kube_api::GpuCondition::type);
  if (remedy == std::end(kube_api::kGpuConditions) || condition.status != "True") return std::nullopt;
  const std::string_view its_boot = before(after(condition.message, kOutOfService), ":");
  const bool of_this_boot = its_boot.empty() ? renewed_since_boot : its_boot == short_boot(report);
  if (!of_this_boot && remedy->action != Action::kInspectHardware) return std::nullopt;
  InheritedFaults::Fault fault{.action = remedy->action, .message = condition.message};
  std::string_view previous;
  for (const std::string_view word : split(condition.message, " ")) {
    const auto pci = previous == "NVSwitch" ? std::nullopt : first_pci(word);
    if (pci && std::ranges::count(fault.gpus, *pci) == 0 && fault.gpus.size() < kMaxGpus) fault.gpus.push_back(*pci);
    previous = word;
  }
  return fault;
}

std::vector<kube_api::Event> events_of(const Report& report, const std::vector<Incident>& closed) {
  Events events(report);
  for (const bool to_pods : {false, true}) {
    for (const Incident& one : report.incidents) {
      if (!one.drill) events.add_incident(one, to_pods);
    }
  }
  for (const Incident& one : std::span(closed).last(std::min(closed.size(), kMaxClosings))) {
    if (one.drill || !one.closed || report.at - *one.closed > kEventsLive) continue;
    // It may have come and gone while the API server was away.
    for (const bool to_pods : {false, true}) events.add_incident(one, to_pods);
    events.add_closing(one);
  }
  const std::string today = format_time(report.at).substr(0, 10);
  for (const GpuReport& gpu : report.gpus) {
    if (!gpu.leftover_memory_mib) continue;
    events.add(
        gpu.pci.text() + today,
        {.reason = "GpuMemoryLeftOver",
         .message = fmt::format("{} has {:.0f} MiB in use although no pod holds it. End the process that was left "
                                "behind, or reset the GPU.",
                                gpu_name(gpu.index, gpu.pci), *gpu.leftover_memory_mib),
         .at = report.at});
  }
  for (const SourceReport& source : report.sources) {
    if (source.name != kDevicePluginSource || source.up) continue;
    events.add(source.problem + today,
               {.reason = "GpuPluginProblem", .message = capitalised(source.problem), .at = report.at});
  }
  return std::move(events.all);
}

}  // namespace gpuwitness::node_conditions
