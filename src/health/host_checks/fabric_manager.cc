// On a switched board, CUDA does not start until the fabric manager has set the GPUs up. From Hopper on each GPU
// says whether it has; before, only the service's process tells.
#include <algorithm>

#include "base/text.h"
#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {

Rulings judge_fabric_manager(HostView& view) {
  const auto ruling = [](Verdict verdict) {
    return Rulings({{Kind::kFabricManager, std::nullopt, "", std::move(verdict)}});
  };
  if (!view.driver_is_up()) return std::nullopt;
  Fault fault{
      .severity = Health::kUnhealthy,
      .summary = "The fabric manager has not set the GPUs up, so CUDA cannot start",
      .remedy = "Start nvidia-fabricmanager, in the driver's own version, and read its log. If it fails, reboot.",
      .closes_when = "the fabric manager runs, and the GPUs' fabric state is Completed",
      .pending_for = view.settings.grace_period};
  const auto open = std::ranges::find(view.state.open, Kind::kFabricManager, &Incident::kind);
  bool told = false;
  for (const Slot& slot : view.state.slots) {
    const Reading& reading = slot.live.readings[Field::kFabricState];
    const auto state = reading.get<std::string>();
    const std::string status = slot.live.readings.text(Field::kFabricStatus).value_or("Success");
    const bool was_cut_off = open != view.state.open.end() && std::ranges::count(open->cuts_off, slot.pci) > 0;
    // Any other word, such as Not Supported, says that there is no fabric.
    const bool failed = state == "Not Started" || state == "In Progress" ||
                        (state == "Completed" && status != "Success" && status != "Not Supported");
    const bool unread = !state && reading.state != Reading::State::kUnsupported;
    told = told || state == "Completed" || was_cut_off;
    if (slot.retired || !(failed || (unread && was_cut_off))) continue;
    fault.cuts_off.push_back(slot.pci);
    if (!fault.evidence.empty()) continue;
    fault.evidence = fmt::format("{} has the fabric state {}", gpu_name(slot.index, slot.pci),
                                 state == "Completed" ? status : state.value_or("unread"));
  }
  if (!fault.cuts_off.empty()) return ruling(Verdict::fault(std::move(fault)));
  if (view.host.fabric_manager_runs == false) {
    fault.severity = told ? Health::kDegraded : Health::kUnhealthy;
    fault.summary = "The fabric manager does not run, and this node's NVSwitches need it";
    fault.evidence = "there is no process nv-fabricmanager";
    return ruling(Verdict::fault(std::move(fault)));
  }
  const bool was_about_process = open != view.state.open.end() && open->cuts_off.empty();
  return view.host.fabric_manager_runs || (told && !was_about_process) ? ruling(Verdict::clear()) : std::nullopt;
}

}  // namespace gpuwitness::health
