#include "apps/scan/read/fabric_manager_log.h"

#include "base/text.h"

namespace gpuwitness::scan {
namespace {

struct FabricManagerError {
  std::string_view start;  // of its message
  catalog::Reason reason;
  EventClass event_class;
  Action action;
};

constexpr FabricManagerError kFabricManagerErrors[] = {
    {"fabric manager NVIDIA GPU driver interface version ", "fabric_manager_version", EventClass::kFatal,
     Action::kNone},
    {"detected number of NVSwitches don't match", "fabric_manager_switch_count", EventClass::kFatal,
     Action::kInspectHardware},
    {"failed to find the GPU handle ", "fabric_manager_lost_gpu", EventClass::kWarning, Action::kReboot},
    {"Fabric Manager detected GPU NVL Fatal error", "fabric_manager_nvlink_error", EventClass::kWarning,
     Action::kResetGpu},
};
constexpr std::string_view kSwitchError = "detected NVSwitch ";
constexpr std::string_view kFabricIsUp = "Successfully configured all the available";

// Removes "[ERROR] [tid 841] " or "nv-fabricmanager[1611]: ".
bool consume_fabric_manager_tag(std::string_view& message) {
  if (message.starts_with("nv-fabricmanager") || message.starts_with("nvidia-fabricmanager")) {
    message = after(message, ": ");
    return true;
  }
  if (!message.starts_with('[') || !after(message.substr(0, 20), "] ").starts_with("[tid ")) return false;
  message = after(after(message, "[tid "), "] ");
  return true;
}

// "fatal error 20034 on fid 0 on NVSwitch pci bus id 00000000:87:00.0 physical id 3 port 33" is the kernel's SXid.
std::optional<KernelEvent> parse_switch_error(std::string_view text) {
  KernelEvent event{.kind = Kind::kSxid, .line = sanitize(trim(text))};
  consume(text, kSwitchError);
  event.stated = consume(text, "non-") ? KernelEvent::Stated::kNonfatal : KernelEvent::Stated::kFatal;
  if (consume(text, "fatal error ")) event.code = consume_integer<int>(text);
  text = after(text, "pci bus id ");
  event.pci = consume_pci(text);
  return event.code ? std::optional(event) : std::nullopt;
}

bool is_failed_start(const Finding& finding) {
  return finding.kind == Kind::kFabricManager && finding.event_class == EventClass::kFatal;
}

}  // namespace

std::vector<std::string_view> fabric_manager_needles() {
  std::vector<std::string_view> needles = {kSwitchError, kFabricIsUp};
  for (const FabricManagerError& error : kFabricManagerErrors) needles.push_back(error.start);
  return needles;
}

bool read_fabric_manager_line(std::string_view message, const kernel_log::Prefix& prefix, uint64_t line,
                              RunCollector& runs) {
  if (!consume_fabric_manager_tag(message)) return false;
  if (message.starts_with(kFabricIsUp)) runs.remove_if(is_failed_start);
  if (auto event = message.starts_with(kSwitchError) ? parse_switch_error(message) : std::nullopt)
    runs.add(*event, prefix, line);
  for (const FabricManagerError& error : kFabricManagerErrors) {
    if (message.starts_with(error.start))
      runs.add(finding_of(Kind::kFabricManager, error.event_class, error.action, error.reason, message), prefix, line);
  }
  return true;
}

}  // namespace gpuwitness::scan
