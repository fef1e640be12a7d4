// A crippled GPU loses readings one by one, and alerts on those would resolve. So the loss is itself a fault.
#include "base/text.h"
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

Verdict judge_partial(const GpuView& gpu) {
  // A GPU that needs a reset has lost them too, and has its own incident.
  if (gpu.slot.this_boot.recovery_demanded) return Verdict::no_evidence();
  Fault fault{.reason = "readings_lost", .action = Action::kResetGpu, .debounce = true};
  std::vector<std::string> lost;
  for (const Field field : gpu.slot.this_boot.given) {
    const Reading& reading = gpu.readings[field];
    if (reading.is_observed() || reading.is_forbidden()) continue;
    fault.evidence_fields.push_back(field);
    lost.push_back(fmt::format("{} ({})", name(field), reading.reason));
  }
  if (lost.empty()) return Verdict::clear();
  fault.evidence = sanitize("gone: " + join(lost, ", "));
  return Verdict::fault(std::move(fault));
}

void accept_fewer_readings(Slot& slot, Moment /*now*/) { slot.this_boot.given.clear(); }

}  // namespace

const GpuCheck kPartialCheck{.kind = Kind::kPartial, .judge = judge_partial, .accept = accept_fewer_readings};

}  // namespace gpuwitness::health
