#include "outputs/compat/gpud/states.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "catalog/catalog.h"

namespace gpuwitness::compat {
namespace {

// Where gpud's own words are known; scripts may match them.
constexpr std::pair<int, std::string_view> kDescriptions[] = {{48, "Double Bit ECC Error"},
                                                              {79, "GPU has fallen off the bus"},
                                                              {119, "GSP RPC Timeout"},
                                                              {154, "GPU Recovery Action Changed"}};

// gpud has no word for a reset.
constexpr std::string_view kActions[] = {"IGNORE_NO_ACTION_REQUIRED", "CHECK_USER_APP_AND_GPU", "REBOOT_SYSTEM",
                                         "REBOOT_SYSTEM", "HARDWARE_INSPECTION"};
static_assert(std::size(kActions) == names_of(Action{}).size());

std::string uuid_suffix(const std::string& uuid) { return uuid.empty() ? "" : " UUID:" + uuid; }

std::string state_name(const Component& component) {
  if (component.name == kXidComponent) return "error_xid";
  return std::string(component.name == kSxidComponent ? "error_sxid" : component.name);
}

GpudState state_of(const Component& component, const Incident& one, const GpuReport* gpu) {
  GpudState state{.name = state_name(component),
                  .health = capitalised(name(one.severity)),
                  .action = std::string(kActions[static_cast<size_t>(one.action)]),
                  .uuid = gpu != nullptr && one.uuid.empty() ? gpu->uuid : one.uuid};
  const std::optional<Pci> place = one.pci || gpu == nullptr ? one.pci : gpu->pci;
  if (one.code) {
    state.reason = code_reason(one.kind, *one.code, place, state.uuid);
    if (one.kind == Kind::kXid) state.xid = one.code;
  } else {
    state.reason = one.summary + (place ? " on PCI:" + place->text() : "") + uuid_suffix(state.uuid);
  }
  state.reason += one.replay ? " (REPLAY)" : one.drill ? " (DRILL)" : "";
  if (one.kind == Kind::kBlind) state.error = one.evidence;
  return state;
}

// A state without a UUID is lost in its users' joins, so a fault of the fabric is told of each GPU that it cuts off.
std::vector<const GpuReport*> gpus_of(const Incident& one, const Report& report) {
  const bool of_all = !one.pci && (one.kind == Kind::kXid || one.kind == Kind::kResetRequired);
  std::vector<const GpuReport*> gpus;
  for (const GpuReport& gpu : report.gpus) {
    if (of_all || gpu.pci == one.pci || std::ranges::count(one.cuts_off, gpu.pci) > 0) gpus.push_back(&gpu);
  }
  if (gpus.empty()) gpus.push_back(nullptr);
  return gpus;
}

std::vector<GpudState> fault_states(const Component& component, const Report& report) {
  std::vector<const Incident*> incidents;
  std::set<const GpuReport*> told;
  for (const Incident& one : report.incidents) {
    // A GPU that is lost after an Xid is one failed GPU, and not two.
    const auto explains_it = [&](const Incident& other) {
      return names_a_gpu(other.kind) && other.pci == one.pci && other.severity == Health::kUnhealthy && !other.drill;
    };
    if (component.name == "accelerator-nvidia-ecc" && std::ranges::any_of(report.incidents, explains_it)) continue;
    if (component.shows(one)) incidents.push_back(&one);
  }
  std::ranges::stable_sort(incidents, std::ranges::greater(), [](const Incident* one) {
    return std::tuple(one->severity, !one->drill, one->pci.has_value(), one->action, one->code.has_value());
  });
  std::vector<GpudState> states;
  for (const Incident* one : incidents) {
    for (const GpuReport* gpu : gpus_of(*one, report)) {
      if (gpu == nullptr || told.insert(gpu).second) states.push_back(state_of(component, *one, gpu));
    }
  }
  return states;
}

GpudState log_state(const Component& component, const Report& report) {
  if (!report.log_read) return {state_name(component), "Initializing", "the kernel log has not been read to its end"};
  return {state_name(component), "Healthy",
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

std::optional<GpudState> check_state(const Component& component, const Report& report) {
  const auto any_is = [&](CheckReport::State state) {
    return std::ranges::any_of(report.checks, [&](const CheckReport& one) {
      return one.state == state && std::ranges::count(component.checks, one.check) > 0;
    });
  };
  // Two components share the sockets.
  const auto listens = [&](const Part& one) {
    return one.check == Check::kSockets && one.present == true &&
           (one.name == "kubelet") == (component.name == "kubelet");
  };
  if (component.checks == std::vector{Check::kSockets} && report.host &&
      std::ranges::none_of(report.host->parts, listens))
    return std::nullopt;
  if (any_is(CheckReport::State::kWaiting))
    return GpudState{state_name(component), "Initializing", "something looks wrong, and is being watched"};
  if (!any_is(CheckReport::State::kPassing) && !any_is(CheckReport::State::kFailing)) return std::nullopt;
  return GpudState{state_name(component), "Healthy", "no issue found"};
}

}  // namespace

std::string code_reason(Kind kind, int code, const std::optional<Pci>& pci, const std::string& uuid) {
  const catalog::Entry* entry = catalog::find(kind, code);
  const std::string_view mnemonic = entry != nullptr ? entry->mnemonic : "UNKNOWN";
  const std::string address = pci ? pci->text() : "";
  if (kind == Kind::kSxid)
    return fmt::format("SXID {}({}) detected on PCI:{}{}", code, mnemonic, address, uuid_suffix(uuid));
  const auto* known = std::ranges::find(kDescriptions, code, &std::pair<int, std::string_view>::first);
  const std::string words =
      known != std::end(kDescriptions) ? std::string(known->second) : catalog::summary({.code = code});
  return fmt::format("XID {} {} {} detected on GPU PCI:{}{}", code, mnemonic, words, before(address, "."),
                     uuid_suffix(uuid));
}

std::vector<GpudState> states_of(const Component& component, const Report& report) {
  std::vector<GpudState> states = fault_states(component, report);
  if (!states.empty()) return states;
  const auto is_shown = [&](const Incident& one) { return component.shows(one); };
  if (std::ranges::any_of(report.incidents, is_shown)) return {{state_name(component), "Degraded", "see error-xid"}};
  if (component.name == kXidComponent || component.name == kSxidComponent) {
    const bool log_is_off =
        report.log_read && std::ranges::count(report.sources, "kernel_log", &SourceReport::name) == 0;
    if (!log_is_off) states.push_back(log_state(component, report));
  } else if (const auto state = component.reading ? reading_state(component, report) : std::nullopt) {
    states.push_back(*state);
  } else if (component.always) {
    const bool known =
        !report.gpus.empty() && std::ranges::count(report.gpus, Health::kUnknown, &GpuReport::health) == 0;
    states.push_back({state_name(component), known ? "Healthy" : "Initializing",
                      fmt::format("found {} GPU(s)", report.gpus.size())});
  } else if (const auto checked = check_state(component, report)) {
    states.push_back(*checked);
  }
  return states;
}

}  // namespace gpuwitness::compat
