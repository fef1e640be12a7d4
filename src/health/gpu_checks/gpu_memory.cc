// Each sign is read by itself: a card with a pending remap can show no ECC error and ask for no reset.
#include "base/text.h"
#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {
namespace {

struct MemorySign {
  Field field;
  Health severity;
  Action action;
  std::string_view summary;
};

// The worst first. Lifetime counts and completed remaps are history, and no sign.
constexpr MemorySign kMemorySigns[] = {
    {Field::kRemapFailed, Health::kUnhealthy, Action::kInspectHardware,
     "The GPU could not replace a faulty memory row"},
    {Field::kSramThresholdExceeded, Health::kUnhealthy, Action::kInspectHardware,
     "The GPU has had too many uncorrectable SRAM errors"},
    {Field::kRemapPending, Health::kDegraded, Action::kResetGpu,
     "A faulty memory row stays in use until the next reset"},
    {Field::kRetirementPending, Health::kDegraded, Action::kResetGpu,
     "A faulty memory page stays in use until the next reset"},
    {Field::kEccUncorrected, Health::kDegraded, Action::kResetGpu,
     "The GPU has had uncorrectable memory errors since the driver was loaded"},
};

}  // namespace

Verdict judge_gpu_memory(const GpuView& gpu) {
  Fault fault;
  std::vector<std::string> evidence;
  for (const MemorySign& sign : kMemorySigns) {
    const double count = gpu.readings.number(sign.field).value_or(0);
    if (gpu.readings.flag(sign.field) != true && count <= gpu.slot.this_boot.accepted_ecc_errors) continue;
    if (evidence.empty()) fault = {sign.severity, sign.action, std::string(sign.summary)};
    fault.evidence_fields.push_back(sign.field);
    evidence.push_back(fmt::format("{}: {}", name(sign.field), to_string(gpu.readings[sign.field])));
  }
  if (evidence.empty()) return Verdict::clear();
  fault.evidence = join(evidence, "; ");
  fault.closes_when = fault.action == Action::kResetGpu ? "the GPU no longer reports it, as after a reset or reboot"
                                                        : "another card is in this slot";
  return Verdict::fault(std::move(fault));
}

}  // namespace gpuwitness::health
