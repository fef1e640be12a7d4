#include "apps/tools/reboot.h"

#include <algorithm>

namespace gpuwitness::tools {

bool needs_reboot(const Report& report, Time booted) {
  // An agent that has `reboot_required` also names a required action whenever a GPU is out of service.
  const Incident* worst = worst_out_of_service(report);
  const bool is_from_older_agent = worst != nullptr && report.required_action == Action::kNone;
  if (!is_from_older_agent) return report.reboot_required;

  if (worst->action == Action::kInspectHardware) return false;
  // A fault that has outlived a reboot does not get another, or they would never end.
  return std::ranges::any_of(report.incidents, [&](const Incident& incident) {
    return incident.keeps_out_of_service && incident.opened >= booted;
  });
}

}  // namespace gpuwitness::tools
