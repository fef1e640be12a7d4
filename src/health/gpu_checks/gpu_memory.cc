// Faults of the GPU's memory. Each sign is read by itself: a device with a pending remap can show no ECC error and ask
// for no reset.
#include "base/text.h"
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

// The count of uncorrected errors that an operator has accepted.
constexpr StoredNumber kAcceptedEccErrors{"accepted_ecc_errors", StoredNumber::Lifetime::kBoot};
constexpr StoredNumber kGpuMemoryNumbers[] = {kAcceptedEccErrors};

struct MemorySign {
  Field field;
  catalog::Reason reason;
  Health severity;
  Action action;
};

// The worst first. Lifetime counts and completed remaps are history, and no sign.
constexpr MemorySign kMemorySigns[] = {
    {Field::kRemapFailed, "row_remap_failed", Health::kUnhealthy, Action::kInspectHardware},
    {Field::kSramThresholdExceeded, "sram_threshold_exceeded", Health::kUnhealthy, Action::kInspectHardware},
    {Field::kRemapPending, "row_remap_pending", Health::kDegraded, Action::kResetGpu},
    {Field::kRetirementPending, "page_retirement_pending", Health::kDegraded, Action::kResetGpu},
    {Field::kEccUncorrected, "uncorrected_ecc", Health::kDegraded, Action::kResetGpu},
};

// The last sign is a count, and the others are yes or no.
bool shows_sign(const GpuView& gpu, Field field) {
  if (const auto count = gpu.readings.number(field)) return *count > gpu.slot.recall(kAcceptedEccErrors).value_or(0);
  return gpu.readings.flag(field).value_or(false);
}

void update_accepted_errors(Slot& slot, const Observation& /*observation*/) {
  const double accepted = slot.recall(kAcceptedEccErrors).value_or(0);
  // The count starts again when the driver is reloaded.
  const bool has_restarted = slot.live.readings.number(Field::kEccUncorrected).value_or(accepted) < accepted;
  slot.remember(kAcceptedEccErrors, has_restarted ? 0 : accepted);
}

Verdict judge_gpu_memory(const GpuView& gpu) {
  std::optional<Fault> fault;
  std::vector<std::string> evidence;
  for (const MemorySign& sign : kMemorySigns) {
    if (!shows_sign(gpu, sign.field)) continue;
    if (!fault) fault = Fault{.reason = sign.reason, .severity = sign.severity, .action = sign.action};
    fault->evidence_fields.push_back(sign.field);
    evidence.push_back(fmt::format("{}: {}", name(sign.field), to_string(gpu.readings[sign.field])));
  }
  if (!fault) return Verdict::clear();
  fault->evidence = join(evidence, "; ");
  return Verdict::fault(std::move(*fault));
}

void accept_ecc_errors(Slot& slot, Moment /*now*/) {
  slot.remember(kAcceptedEccErrors, slot.live.readings.number(Field::kEccUncorrected).value_or(0));
}

}  // namespace

const GpuCheck kGpuMemoryCheck{
    .kind = Kind::kGpuMemory,
    .stored = kGpuMemoryNumbers,
    .update = update_accepted_errors,
    .judge = judge_gpu_memory,
    .accept = accept_ecc_errors,
};

}  // namespace gpuwitness::health
