// A crippled GPU loses readings one by one, and alerts on those would resolve.
#include "base/text.h"
#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {

Verdict judge_partial(const GpuView& gpu) {
  // A GPU that needs a reset has lost them too, and has its own incident.
  if (gpu.slot.this_boot.recovery_demanded) return Verdict::no_evidence();
  Fault fault{.severity = Health::kDegraded,
              .action = Action::kResetGpu,
              .summary = "The GPU no longer gives readings that it gave before",
              .closes_when = "those readings are back",
              .debounce = true};
  std::vector<std::string> gone;
  for (const Field field : gpu.slot.this_boot.given) {
    const Reading& reading = gpu.readings[field];
    if (reading.is_observed() || reading.is_forbidden()) continue;
    fault.evidence_fields.push_back(field);
    gone.push_back(fmt::format("{} ({})", name(field), reading.reason));
  }
  if (gone.empty()) return Verdict::clear();
  fault.evidence = sanitize("gone: " + join(gone, ", "));
  return Verdict::fault(std::move(fault));
}

}  // namespace gpuwitness::health
