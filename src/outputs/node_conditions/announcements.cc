#include "outputs/node_conditions/announcements.h"

#include <algorithm>
#include <set>
#include <span>

#include "base/text.h"

namespace gpuwitness::node_conditions {
namespace {

constexpr size_t kMaxMessageLength = 1000;
constexpr Duration kEventLifetime = 1h;  // the API server's default
constexpr size_t kMaxClosedIncidents = 64;
constexpr size_t kMaxInheritedGpus = 256;

// Begins the last sentence of a True condition's message. From that sentence, an agent that has lost its ledger learns
// the boot and the GPUs.
constexpr std::string_view kOutOfService = " Out of service in boot ";

// "Xid119", "FellOffBus"
std::string condition_reason(const Incident& incident) {
  std::string reason;
  for (const std::string_view word : split(name(incident.kind), "_")) reason += capitalised(word);
  return incident.code ? reason + std::to_string(*incident.code) : reason;
}

std::string short_boot(const Report& report) { return sanitize(report.boot.substr(0, 8)); }

std::string out_of_service_sentence(const Report& report, Action action) {
  std::vector<std::string> addresses;
  for (const GpuReport& gpu : report.gpus) {
    const bool needs_action = std::ranges::any_of(report.incidents, [&](const Incident& incident) {
      return incident.required_action == action && std::ranges::count(incident.affected_gpus, gpu.pci) > 0;
    });
    if (needs_action && !gpu.in_service) addresses.push_back(gpu.pci.text());
  }
  return fmt::format("{}{}: {}.", kOutOfService, short_boot(report),
                     addresses.empty() ? "the node" : join(addresses, ", "));
}

Condition make_condition(const kube_api::GpuCondition& definition, const Report& report) {
  const std::string type(definition.type);
  std::string reason;
  std::vector<std::string> faults;
  for (const Incident& incident : report.incidents) {
    if (incident.required_action != definition.action) continue;
    if (faults.empty()) reason = condition_reason(incident);
    faults.push_back(fmt::format("{}: {}. {}", title_on_subject(incident), incident.summary, incident.remedy));
  }
  if (!faults.empty()) {
    return {type, "True", reason,
            sanitize(join(faults, " "), kMaxMessageLength) + out_of_service_sentence(report, definition.action)};
  }
  if (report.certain)
    return {type, "False", "NoSuchFault", fmt::format("No GPU is out of service for want of {}.", definition.remedy)};
  return {type, "Unknown", "CannotTell",
          "The kernel log or a GPU cannot be read, or a fault is not certain; gpuwitness status says which."};
}

// Each address in a condition's message, except those of switches.
std::vector<Pci> gpus_named_in(std::string_view message) {
  std::vector<Pci> gpus;
  std::string_view previous_word;
  for (const std::string_view word : split(message, " ")) {
    const auto pci = previous_word == "NVSwitch" ? std::nullopt : first_pci(word);
    if (pci && std::ranges::count(gpus, *pci) == 0 && gpus.size() < kMaxInheritedGpus) gpus.push_back(*pci);
    previous_word = word;
  }
  return gpus;
}

// Collects Events, names them, and drops duplicates.
class EventList {
 public:
  explicit EventList(const Report& report) : report_(report) {}

  // `key` tells the Event from others of the same object and reason.
  void add(std::string_view key, kube_api::Event event) {
    const std::string object = event.pod ? event.pod->uid : report_.node;
    event.name = kube_api::event_name(fmt::format("{}/{}/{}", object, event.reason, key));
    event.message = sanitize(event.message, kMaxMessageLength);
    if (names_.contains(event.name)) return;
    names_.insert(event.name);
    events_.push_back(std::move(event));
  }

  void add_for_node(const Incident& incident) { add(key_of(incident), opening_of(incident)); }

  void add_for_pods(const Incident& incident) {
    for (const Workload& workload : incident.workloads) {
      if (workload.uid.empty()) continue;  // kubectl describe would not show the Event
      kube_api::Event event = opening_of(incident);
      event.pod = workload;
      add(key_of(incident), std::move(event));
    }
  }

  // It says what ended the incident, and never that the GPU is well: another incident may be open.
  void add_closing(const Incident& incident) {
    const ClosedBy by = incident.closed_by.value_or(ClosedBy::kOperator);
    add(incident.id, {.warning = false,
                      .reason = "GpuIncidentClosed",
                      .message = fmt::format("{}: closed by {}{}.", title_on_subject(incident), name(by),
                                             is_on_trust(by) ? ", without evidence of a repair" : ""),
                      .at = incident.closed.value_or(report_.at)});
  }

  std::vector<kube_api::Event> take() { return std::move(events_); }

 private:
  // An incident gets a new Event when its action changes.
  static std::string key_of(const Incident& incident) {
    return fmt::format("{}/{}", incident.id, name(incident.action));
  }

  static kube_api::Event opening_of(const Incident& incident) {
    return {.reason = (incident.scope == Scope::kGpu ? "Gpu" : "GpuNode") + capitalised(name(incident.severity)),
            .message = fmt::format("{}: {}. {} [{}]", title_on_subject(incident), incident.summary, incident.remedy,
                                   name(incident.action)),
            .at = incident.opened};
  }

  const Report& report_;
  std::set<std::string> names_;
  std::vector<kube_api::Event> events_;
};

// Problems that are no incident. Each gets one Event a day while it lasts.
void add_daily_events(const Report& report, EventList& events) {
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
}

}  // namespace

std::vector<Condition> conditions_of(const Report& report) {
  std::vector<Condition> conditions;
  for (const kube_api::GpuCondition& definition : kube_api::kGpuConditions)
    conditions.push_back(make_condition(definition, report));
  return conditions;
}

std::vector<kube_api::ListedGpu> gpus_out_of_service(const Report& report) {
  std::vector<kube_api::ListedGpu> gpus;
  for (const GpuReport& gpu : report.gpus) {
    if (!gpu.in_service) gpus.push_back({gpu.pci.text(), gpu.uuid, !gpu.kept_out_by.empty()});
  }
  return gpus;
}

std::optional<InheritedFaults::Fault> inherited_fault(const Condition& condition, bool renewed_since_boot,
                                                      const Report& report) {
  const kube_api::GpuCondition* definition = kube_api::find_gpu_condition(condition.type);
  if (definition == nullptr || condition.status != "True") return std::nullopt;
  const std::string_view named_boot = before(after(condition.message, kOutOfService), ":");
  const bool is_of_this_boot = named_boot.empty() ? renewed_since_boot : named_boot == short_boot(report);
  if (!is_of_this_boot && definition->action != Action::kInspectHardware) return std::nullopt;
  InheritedFaults::Fault fault{.action = definition->action, .message = condition.message};
  fault.gpus = gpus_named_in(condition.message);
  return fault;
}

std::vector<kube_api::Event> events_of(const Report& report, const std::vector<Incident>& closed) {
  EventList events(report);
  for (const Incident& incident : report.incidents) {
    if (!incident.drill) events.add_for_node(incident);
  }
  for (const Incident& incident : report.incidents) {
    if (!incident.drill) events.add_for_pods(incident);
  }
  for (const Incident& incident : std::span(closed).last(std::min(closed.size(), kMaxClosedIncidents))) {
    if (incident.drill || !incident.closed || report.at - *incident.closed > kEventLifetime) continue;
    // Its opening is listed too, as it may have come and gone while the API server was away.
    events.add_for_node(incident);
    events.add_for_pods(incident);
    events.add_closing(incident);
  }
  add_daily_events(report, events);
  return events.take();
}

}  // namespace gpuwitness::node_conditions
