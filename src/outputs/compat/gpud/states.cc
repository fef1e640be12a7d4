#include "outputs/compat/gpud/states.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "catalog/catalog.h"
#include "catalog/wording.h"

namespace gpuwitness::compat {
namespace {

// The Xids for which gpud's own description is known. Scripts may match it.
constexpr std::pair<int, std::string_view> kDescriptions[] = {{48, "Double Bit ECC Error"},
                                                              {79, "GPU has fallen off the bus"},
                                                              {119, "GSP RPC Timeout"},
                                                              {154, "GPU Recovery Action Changed"}};

std::string repair_action(Action action) {
  switch (action) {
    case Action::kNone:
      break;
    case Action::kCheckApplication:
      return "CHECK_USER_APP_AND_GPU";
    case Action::kResetGpu:  // gpud has no word for a reset
    case Action::kReboot:
      return "REBOOT_SYSTEM";
    case Action::kInspectHardware:
      return "HARDWARE_INSPECTION";
  }
  return "IGNORE_NO_ACTION_REQUIRED";
}

std::string uuid_suffix(const std::string& uuid) { return uuid.empty() ? "" : " UUID:" + uuid; }

std::string state_name(const Component& component) {
  if (component.name == kXidComponent) return "error_xid";
  return std::string(component.name == kSxidComponent ? "error_sxid" : component.name);
}

// `gpu` is null for an incident that concerns no GPU.
GpudState state_of(const Component& component, const Incident& incident, const GpuReport* gpu) {
  GpudState state{.name = state_name(component),
                  .health = capitalised(name(incident.severity)),
                  .action = repair_action(incident.action),
                  .uuid = incident.uuid,
                  .drill = incident.drill && !incident.replay};
  std::optional<Pci> pci = incident.pci;
  if (gpu != nullptr && state.uuid.empty()) state.uuid = gpu->uuid;
  if (gpu != nullptr && !pci) pci = gpu->pci;
  if (incident.code) {
    state.reason = code_reason(incident.kind, *incident.code, pci, state.uuid);
  } else {
    state.reason = incident.summary + (pci ? " on PCI:" + pci->text() : "") + uuid_suffix(state.uuid);
  }
  if (incident.replay) state.reason += " (REPLAY)";
  if (state.drill) state.reason += " (DRILL)";
  if (incident.kind == Kind::kXid) state.xid = incident.code;
  if (incident.kind == Kind::kBlind) state.error = incident.evidence;
  return state;
}

// The GPUs that each get a state for `incident`. gpud's users join on the UUID, and would lose a state without one.
std::vector<const GpuReport*> gpus_of(const Incident& incident, const Report& report) {
  const bool is_switch_warning =
      info_of(incident.kind).addressee == Addressee::kSwitch && incident.severity != Health::kUnhealthy;
  if (is_switch_warning) return {};
  const bool could_be_any_gpu = incident.scope == Scope::kGpu && !incident.pci;
  std::vector<const GpuReport*> gpus;
  for (const GpuReport& gpu : report.gpus) {
    if (could_be_any_gpu || std::ranges::count(incident.affected_gpus, gpu.pci) > 0) gpus.push_back(&gpu);
  }
  return gpus;
}

bool has_fatal_log_incident(const std::optional<Pci>& pci, const Report& report) {
  return std::ranges::any_of(report.incidents, [&](const Incident& incident) {
    return names_a_gpu(incident.kind) && incident.pci == pci && incident.severity == Health::kUnhealthy &&
           !incident.drill;
  });
}

std::vector<const Incident*> shown_incidents_worst_first(const Component& component, const Report& report) {
  std::vector<const Incident*> incidents;
  for (const Incident& incident : report.incidents) {
    // A GPU that is lost after an Xid is one failed GPU, so only the Xid component shows it.
    if (component.name == kEccComponent && has_fatal_log_incident(incident.pci, report)) continue;
    if (component.shows(incident)) incidents.push_back(&incident);
  }
  std::ranges::stable_sort(incidents, std::ranges::greater(), [](const Incident* incident) {
    return std::tuple(incident->severity, !incident->drill, incident->pci.has_value(), incident->action,
                      incident->code.has_value());
  });
  return incidents;
}

std::vector<GpudState> fault_states(const Component& component, const Report& report) {
  std::vector<GpudState> states;
  std::set<const GpuReport*> gpus_with_state;
  for (const Incident* incident : shown_incidents_worst_first(component, report)) {
    const std::vector<const GpuReport*> gpus = gpus_of(*incident, report);
    if (gpus.empty()) states.push_back(state_of(component, *incident, nullptr));
    for (const GpuReport* gpu : gpus) {
      if (gpus_with_state.contains(gpu)) continue;
      gpus_with_state.insert(gpu);
      states.push_back(state_of(component, *incident, gpu));
    }
  }
  return states;
}

std::optional<GpudState> log_state(const Component& component, const Report& report) {
  if (!report.log_read)
    return GpudState{state_name(component), "Initializing", "the kernel log has not been read to its end"};
  const bool log_is_off = std::ranges::count(report.sources, "kernel_log", &SourceReport::name) == 0;
  if (log_is_off) return std::nullopt;
  return GpudState{state_name(component), "Healthy",
                   component.name == kXidComponent ? "XIDComponent is healthy" : "SXIDComponent is healthy"};
}

// Unlike gpud, it does not call "no data" healthy.
std::optional<GpudState> reading_state(const Component& component, const Report& report) {
  size_t read = 0;
  for (const GpuReport& gpu : report.gpus) {
    const Reading& reading = gpu.readings[*component.reading];
    read += reading.is_observed() ? 1 : 0;
    if (reading.state != Reading::State::kUnavailable || gpu.passed_through || is_extra(*component.reading)) continue;
    return GpudState{state_name(component), "Initializing",
                     "no data on GPU PCI:" + gpu.pci.text() + uuid_suffix(gpu.uuid), "", reading.reason};
  }
  if (read == 0) return std::nullopt;
  return GpudState{state_name(component), "Healthy", fmt::format("all {} GPU(s) were read", read)};
}

GpudState inventory_state(const Component& component, const Report& report) {
  const bool all_known =
      !report.gpus.empty() && std::ranges::count(report.gpus, Health::kUnknown, &GpuReport::health) == 0;
  return {state_name(component), all_known ? "Healthy" : "Initializing",
          fmt::format("found {} GPU(s)", report.gpus.size())};
}

// The components kubelet and containerd share one check, and each applies only where its own socket is.
bool lacks_its_socket(const Component& component, const Report& report) {
  if (component.checks != std::vector{Check::kSockets} || !report.host) return false;
  return std::ranges::none_of(report.host->parts, [&](const Part& part) {
    const bool is_its_own = (part.name == "kubelet") == (component.name == "kubelet");
    return part.check == Check::kSockets && part.present.value_or(false) && is_its_own;
  });
}

std::optional<GpudState> check_state(const Component& component, const Report& report) {
  if (lacks_its_socket(component, report)) return std::nullopt;
  const auto any_is = [&](CheckReport::State state) {
    return std::ranges::any_of(report.checks, [&](const CheckReport& check) {
      return check.state == state && std::ranges::count(component.checks, check.check) > 0;
    });
  };
  if (any_is(CheckReport::State::kWaiting))
    return GpudState{state_name(component), "Initializing", "something looks wrong, and is being watched"};
  if (!any_is(CheckReport::State::kPassing) && !any_is(CheckReport::State::kFailing)) return std::nullopt;
  return GpudState{state_name(component), "Healthy", "no issue found"};
}

// None where the component does not apply.
std::optional<GpudState> state_without_incident(const Component& component, const Report& report) {
  if (component.name == kXidComponent || component.name == kSxidComponent) return log_state(component, report);
  if (component.reading) {
    if (auto state = reading_state(component, report)) return state;
  }
  if (component.always) return inventory_state(component, report);
  return check_state(component, report);
}

}  // namespace

std::string code_reason(Kind kind, int code, const std::optional<Pci>& pci, const std::string& uuid) {
  const catalog::Entry* entry = catalog::find(kind, code);
  const std::string_view mnemonic = entry != nullptr ? entry->mnemonic : "UNKNOWN";
  const std::string address = pci ? pci->text() : "";
  if (kind == Kind::kSxid)
    return fmt::format("SXID {}({}) detected on PCI:{}{}", code, mnemonic, address, uuid_suffix(uuid));
  const auto* known = std::ranges::find(kDescriptions, code, &std::pair<int, std::string_view>::first);
  const std::string words = known != std::end(kDescriptions)
                                ? std::string(known->second)
                                : catalog::word(KernelEvent{.code = code}, Action::kNone).summary;
  return fmt::format("XID {} {} {} detected on GPU PCI:{}{}", code, mnemonic, words, before(address, "."),
                     uuid_suffix(uuid));
}

std::vector<GpudState> states_of(const Component& component, const Report& report) {
  std::vector<GpudState> states = fault_states(component, report);
  if (!states.empty()) return states;
  const auto is_shown = [&](const Incident& incident) { return component.shows(incident); };
  const bool left_to_xid_component = std::ranges::any_of(report.incidents, is_shown);
  if (left_to_xid_component) return {{state_name(component), "Degraded", "see error-xid"}};
  if (auto state = state_without_incident(component, report)) states.push_back(std::move(*state));
  return states;
}

}  // namespace gpuwitness::compat
