// On a board with switches, CUDA does not start until the fabric manager has set the GPUs up. From Hopper on, each GPU
// says whether it has. For older GPUs, only the service's process tells.
#include <algorithm>

#include "base/text.h"
#include "health/host_checks/host_view.h"

namespace gpuwitness::health {
namespace {

enum class Registration : uint8_t {
  kNoFabric,  // the GPU has none, or does not say
  kUnread,
  kPending,
  kFailed,
  kDone,
};

Registration registration_of(const Readings& readings) {
  const std::optional<FabricState> state = readings.fabric_state();
  if (!state) {
    const bool is_supported = readings[Field::kFabricState].state != Reading::State::kUnsupported;
    return is_supported ? Registration::kUnread : Registration::kNoFabric;
  }
  if (*state == FabricState::kNotStarted || *state == FabricState::kInProgress) return Registration::kPending;
  if (*state != FabricState::kCompleted) return Registration::kNoFabric;
  return readings.fabric_status() == FabricStatus::kUnrecognized ? Registration::kFailed : Registration::kDone;
}

// A GPU that was cut off stays so until it says otherwise.
bool is_cut_off(const Slot& slot, FabricMode mode, const std::vector<Pci>& cut_off_before) {
  const Registration registration = registration_of(slot.live.readings);
  // A GPU that is in no active partition is meant to wait, which is neither a fault nor a repair.
  const bool waits_for_partition = registration == Registration::kPending && mode == FabricMode::kPartitions;
  if (registration == Registration::kUnread || waits_for_partition)
    return std::ranges::count(cut_off_before, slot.pci) > 0;
  return registration == Registration::kPending || registration == Registration::kFailed;
}

std::string describe_registration(const Slot& slot) {
  const Readings& readings = slot.live.readings;
  const bool has_failed = registration_of(readings) == Registration::kFailed;
  return fmt::format("{} has the fabric state {}", gpu_name(slot.index, slot.pci),
                     readings.text(has_failed ? Field::kFabricStatus : Field::kFabricState).value_or("unread"));
}

// Nothing if neither the GPUs nor the list of processes can tell.
std::optional<Verdict> fabric_manager_verdict(const HostView& view) {
  const auto incident = std::ranges::find(view.state.open, Kind::kFabricManager, &Incident::kind);
  const bool is_open = incident != view.state.open.end();
  const std::vector<Pci> cut_off_before = is_open ? incident->cuts_off : std::vector<Pci>();

  Fault fault{.reason = "fabric_not_set_up", .severity = Health::kUnhealthy, .pending_for = view.settings.grace_period};
  for (const Slot& slot : view.state.slots) {
    if (slot.is_retired() || !is_cut_off(slot, view.host.fabric_mode, cut_off_before)) continue;
    if (fault.cuts_off.empty()) fault.evidence = describe_registration(slot);
    fault.cuts_off.push_back(slot.pci);
  }
  if (!fault.cuts_off.empty()) return Verdict::fault(std::move(fault));

  // No GPU is cut off now. So one that was has joined the fabric since, or says that it needs none.
  const bool a_gpu_is_set_up = std::ranges::any_of(view.state.slots, [&](const Slot& slot) {
    const bool was_cut_off = std::ranges::count(cut_off_before, slot.pci) > 0;
    return !slot.is_retired() && (was_cut_off || slot.live.readings.fabric_state() == FabricState::kCompleted);
  });
  const std::optional<bool>& process_runs = view.host.fabric_manager_runs;
  if (!process_runs.has_value()) {
    // The GPUs can end only an incident that they began.
    const bool is_about_process = is_open && cut_off_before.empty();
    return a_gpu_is_set_up && !is_about_process ? std::optional(Verdict::clear()) : std::nullopt;
  }
  if (*process_runs) return Verdict::clear();
  fault.reason = "fabric_manager_stopped";
  fault.evidence = "there is no process nv-fabricmanager";
  if (a_gpu_is_set_up) fault.severity = Health::kDegraded;  // they work on until the next reset
  return Verdict::fault(std::move(fault));
}

}  // namespace

Rulings judge_fabric_manager(HostView& view) {
  if (!view.driver_is_up()) return std::nullopt;
  const std::optional<Verdict> verdict = fabric_manager_verdict(view);
  if (!verdict) return std::nullopt;
  return std::vector<Ruling>{{{Kind::kFabricManager}, *verdict}};
}

}  // namespace gpuwitness::health
