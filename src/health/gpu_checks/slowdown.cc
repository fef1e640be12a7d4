// Heat or the power supply holds the clock down. The power cap and an operator's clock setting are normal.
#include "base/text.h"
#include "health/gpu_checks/peers.h"
#include "health/host_checks/bmc.h"

namespace gpuwitness::health {
namespace {

catalog::Reason cause_of(Throttling slowdowns) {
  if (slowdowns.has(ThrottleReason::kPowerBrake)) return "power_brake";
  if (slowdowns.has(ThrottleReason::kSoftwareThermal) || slowdowns.has(ThrottleReason::kHardwareThermal))
    return "thermal_slowdown";
  return "hardware_slowdown";
}

// This check's memory.
struct Crawl {
  std::optional<Duration> since;  // the uptime since which the hardware has held the clock below the policy's share
};

bool is_crawling(const Readings& readings, const catalog::Thresholds& thresholds) {
  using enum ThrottleReason;
  const Throttling throttling = readings.throttling().value_or(Throttling());
  const bool is_by_hardware =
      throttling.has(kHardwareSlowdown) || throttling.has(kHardwareThermal) || throttling.has(kPowerBrake);
  const auto share = thresholds.number(catalog::Threshold::kSlowdownClock);
  const auto clock = readings.number(Field::kSmClock);
  const auto highest = readings.number(Field::kMaxSmClock);
  return is_by_hardware && share && clock && highest && *clock < *share * *highest;
}

void update_crawl(Slot& slot, const Observation& observation) {
  std::optional<Duration>& since = slot.live.memory.get<Crawl>().since;
  const bool crawls = is_crawling(slot.live.readings, observation.context.settings.policy.thresholds);
  since = crawls ? std::optional(since.value_or(observation.started)) : std::nullopt;
}

void forget_crawl(Slot& slot) { slot.live.memory.get<Crawl>() = {}; }

Verdict judge_slowdown(const GpuView& gpu) {
  const std::optional<Throttling> throttling = gpu.readings.throttling();
  if (!throttling) return Verdict::no_evidence();
  const Throttling slowdowns = throttling->slowdowns();
  if (slowdowns.empty()) return Verdict::clear();
  Fault fault{
      .reason = cause_of(slowdowns),
      .action = Action::kInspectHardware,
      .evidence = fmt::format("{}; SM clock {} of {} MHz", slowdowns.describe(),
                              to_string(gpu.readings[Field::kSmClock]), to_string(gpu.readings[Field::kMaxSmClock])),
      .evidence_fields = {Field::kThrottleReasons},
      .debounce = true,
  };
  const std::optional<Duration>& since = gpu.slot.live.memory.get<Crawl>().since;
  const OpenIncident* open = incident_of(gpu, Kind::kSlowdown);
  const bool was_out = open != nullptr && open->severity == Health::kUnhealthy;  // which outlasts a restart
  if (since && (was_out || gpu.now.uptime - *since >= gpu.settings.grace_period)) {
    fault.severity = Health::kUnhealthy;
    fault.evidence_fields.push_back(Field::kSmClock);
  }
  add_bmc_suspects(gpu.state, fault);
  return Verdict::fault(std::move(fault));
}

}  // namespace

const GpuCheck kSlowdownCheck{
    .kind = Kind::kSlowdown, .update = update_crawl, .judge = judge_slowdown, .pause = forget_crawl};

}  // namespace gpuwitness::health
