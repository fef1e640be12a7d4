// The GPU's memory works, but has no margin left: it is too hot, or its next faulty row could not be replaced.
#include "base/text.h"
#include "health/gpu_checks/check.h"
#include "health/host_checks/bmc.h"

namespace gpuwitness::health {
namespace {

constexpr double kCoolingMargin = 3;  // degrees below the limit at which the fault ends

// The count of banks without spare rows that an operator has accepted.
constexpr StoredNumber kAcceptedFullBanks{"accepted_full_banks", StoredNumber::Lifetime::kDevice};
constexpr StoredNumber kSpareRowNumbers[] = {kAcceptedFullBanks};

Verdict judge_memory_temperature(const GpuView& gpu) {
  const auto limit = gpu.settings.policy.thresholds.number(catalog::Threshold::kMemoryTemperature);
  if (!limit) return Verdict::clear(ClosedBy::kOperator);
  const auto temperature = gpu.readings.number(Field::kMemoryTemperature);
  if (!temperature) return Verdict::no_evidence();
  if (*temperature <= *limit - kCoolingMargin) return Verdict::clear();
  if (*temperature <= *limit) return Verdict::unsettled();
  Fault fault{.reason = "memory_hot",
              .action = Action::kInspectHardware,
              .evidence = fmt::format("{} C; the limit is {} C", *temperature, *limit),
              .evidence_fields = {Field::kMemoryTemperature},
              .debounce = true};
  add_bmc_suspects(gpu.state, fault);
  return Verdict::fault(std::move(fault));
}

Verdict judge_spare_rows(const GpuView& gpu) {
  const auto limit = gpu.settings.policy.thresholds.number(catalog::Threshold::kBanksWithoutSpareRows);
  if (!limit) return Verdict::clear(ClosedBy::kOperator);
  const auto banks = gpu.readings.number(Field::kBanksWithoutSpareRows);
  if (!banks) return Verdict::no_evidence();
  if (*banks < *limit || *banks <= gpu.slot.recall(kAcceptedFullBanks).value_or(0)) return Verdict::clear();
  return Verdict::fault({.reason = "no_spare_rows",
                         .action = Action::kInspectHardware,
                         .evidence = fmt::format("banks without a spare row: {}", *banks),
                         .evidence_fields = {Field::kBanksWithoutSpareRows}});
}

void accept_full_banks(Slot& slot, Moment /*now*/) {
  slot.remember(kAcceptedFullBanks, slot.live.readings.number(Field::kBanksWithoutSpareRows));
}

}  // namespace

const GpuCheck kMemoryTemperatureCheck{
    .kind = Kind::kGpuMemory, .subject = "temperature", .judge = judge_memory_temperature};

const GpuCheck kSpareRowsCheck{
    .kind = Kind::kGpuMemory,
    .subject = "spare_rows",
    .stored = kSpareRowNumbers,
    .judge = judge_spare_rows,
    .accept = accept_full_banks,
};

}  // namespace gpuwitness::health
