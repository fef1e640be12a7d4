// A busy GPU has less clock and less power than its busy peers. Heat is no sign: under uneven load the GPU that works
// is hot and capped, and a slow one can be the coolest.
#include <cmath>
#include <deque>
#include <numeric>

#include "base/text.h"
#include "catalog/slowness.h"
#include "health/gpu_checks/peers.h"
#include "health/host_checks/bmc.h"

namespace gpuwitness::health {
namespace {

using catalog::Pace;
using catalog::Threshold;

constexpr int kMaxPaceSamples = 60;    // in one window
constexpr double kBusyShare = 0.8;     // of the samples
constexpr double kClockMargin = 0.03;  // between slow and well again, so that a borderline GPU does not flap
constexpr double kFullPower = 0.97;
constexpr const char* kClockArgument = "clock_mhz";

// The clock that an operator has accepted for it.
constexpr StoredNumber kAcceptedClock{"accepted_clock", StoredNumber::Lifetime::kBoot};
constexpr StoredNumber kSlowNumbers[] = {kAcceptedClock};

// This check's memory.
struct RecentPace {
  struct Sample {
    Duration at;  // an uptime
    Pace pace;
    bool is_busy;
  };

  std::deque<Sample> samples;
  std::optional<double> power_limit;  // of all samples
  std::optional<Pace> busy_pace;      // their medians, if they fill the window, are up to date, and show it busy
};

void update_pace(Slot& slot, const Observation& observation) {
  auto& recent = slot.live.memory.get<RecentPace>();
  const catalog::Thresholds& thresholds = observation.context.settings.policy.thresholds;
  const Readings& readings = slot.live.readings;
  const auto window = thresholds.duration(Threshold::kSlowFor);
  const auto busy = thresholds.number(Threshold::kSlowUtilization);
  const auto utilization = readings.number(Field::kUtilization);
  const auto clock = readings.number(Field::kSmClock);
  const auto power = readings.number(Field::kPower);
  recent.busy_pace.reset();
  if (!observation.has_readings || !window || !busy || !utilization || !clock || !power) return;

  auto& samples = recent.samples;
  const Duration now = observation.started;
  const bool has_gap = !samples.empty() && now - samples.back().at > std::max(*window, kMaxSampleGap);
  const auto power_limit = catalog::power_limit_of(readings);
  if (has_gap || power_limit != recent.power_limit) samples.clear();
  recent.power_limit = power_limit;
  const bool is_due = samples.empty() || now - samples.back().at >= *window / kMaxPaceSamples;
  if (is_due && !observation.context.extra_observation)
    samples.push_back({now, {*clock, *power}, *utilization >= *busy});
  while (samples.size() > kInARow && now - samples[1].at >= *window) samples.pop_front();

  const bool fills_window = samples.size() >= kInARow && now - samples.front().at >= *window;
  const auto busy_samples = static_cast<double>(std::ranges::count_if(samples, &RecentPace::Sample::is_busy));
  if (!fills_window || busy_samples < kBusyShare * static_cast<double>(samples.size())) return;
  std::vector<Pace> paces;
  paces.reserve(samples.size());
  for (const RecentPace::Sample& sample : samples) paces.push_back(sample.pace);
  // Of an odd number, the median is a real reading, and never halfway between a slow spell and a fast one.
  recent.busy_pace = catalog::median(std::span<const Pace>(paces).subspan(1 - paces.size() % 2));
}

std::vector<Pace> paces_of_peers(const GpuView& gpu, const RecentPace& own) {
  std::vector<Pace> paces;
  for (const Slot* peer : peers_of(gpu)) {
    const auto& recent = peer->live.memory.get<RecentPace>();
    if (recent.busy_pace && recent.power_limit == own.power_limit) paces.push_back(*recent.busy_pace);
  }
  return paces;
}

catalog::Reason slow_because(const Readings& readings) {
  using enum ThrottleReason;
  const Throttling throttling = readings.throttling().value_or(Throttling());
  if (throttling.has(kPowerBrake)) return "slow_power_brake";
  if (throttling.has(kSoftwareThermal) || throttling.has(kHardwareThermal)) return "slow_hot";
  if (throttling.has(kHardwareSlowdown)) return "slow_hardware";
  if (throttling.has(kApplicationClocks)) return "slow_clock_setting";
  return "slow_against_peers";
}

std::optional<double> clock_when_found(const GpuView& gpu) {
  const OpenIncident* open = incident_of(gpu, Kind::kSlow);
  if (open == nullptr || !open->arguments.contains(kClockArgument)) return std::nullopt;
  return parse_integer<int>(open->arguments.at(kClockArgument));
}

// The window may begin before the slow spell does.
Duration slow_since(const RecentPace& recent, Pace own, Pace peers) {
  const auto first = std::ranges::find_if(recent.samples, [&](const RecentPace::Sample& sample) {
    return sample.is_busy && sample.pace.clock_mhz <= std::midpoint(own.clock_mhz, peers.clock_mhz);
  });
  return first != recent.samples.end() ? first->at : recent.samples.front().at;
}

Fault slow_fault(const GpuView& gpu, const RecentPace& recent, Pace own, Pace peers) {
  const OpenIncident* open = incident_of(gpu, Kind::kSlow);
  Fault fault{.reason = slow_because(gpu.readings), .action = Action::kInspectHardware};
  if (fault.reason.name() == "slow_clock_setting") fault.action = Action::kNone;
  const Time onset = note_onset(open, gpu.now, gpu.now.uptime - slow_since(recent, own, peers), fault);

  // Each new value is a new series in /metrics, so small changes are left to the evidence.
  auto percent = static_cast<int>(std::lround(100 * (1 - own.clock_mhz / peers.clock_mhz)));
  if (open != nullptr && open->arguments.contains("percent")) {
    const int shown = parse_integer<int>(open->arguments.at("percent")).value_or(percent);
    if (std::abs(shown - percent) < 3) percent = shown;
  }
  fault.arguments["percent"] = std::to_string(percent);
  fault.arguments[kClockArgument] = fmt::format("{:.0f}", clock_when_found(gpu).value_or(own.clock_mhz));
  fault.evidence = fmt::format("{:.0f} MHz at {:.0f} W under load, while its peers have {:.0f} MHz at {:.0f} W; for {}",
                               own.clock_mhz, own.power_watts, peers.clock_mhz, peers.power_watts,
                               format_duration(gpu.now.wall - onset));
  const Throttling throttling = gpu.readings.throttling().value_or(Throttling());
  if (throttling.is_throttled() && !throttling.describe().empty()) fault.evidence += "; " + throttling.describe();
  add_bmc_suspects(gpu.state, fault);
  return fault;
}

Verdict judge_slow(const GpuView& gpu) {
  const catalog::Thresholds& thresholds = gpu.settings.policy.thresholds;
  const auto slow_clock = thresholds.number(Threshold::kSlowClock);
  const auto window = thresholds.duration(Threshold::kSlowFor);
  if (!slow_clock || !window || !thresholds.number(Threshold::kSlowPower) ||
      !thresholds.number(Threshold::kSlowUtilization))
    return Verdict::clear(ClosedBy::kOperator);
  const auto& recent = gpu.slot.live.memory.get<RecentPace>();
  if (!recent.busy_pace) return Verdict::no_evidence();
  const Pace own = *recent.busy_pace;
  const std::vector<Pace> peer_paces = paces_of_peers(gpu, recent);
  if (peer_paces.empty()) return Verdict::no_evidence();
  const Pace peers = catalog::median(peer_paces);

  const auto accepted = gpu.slot.recall(kAcceptedClock);
  if (accepted && own.clock_mhz > *slow_clock * *accepted) return Verdict::clear();
  if (catalog::is_slow(own, peers, thresholds)) return Verdict::fault(slow_fault(gpu, recent, own, peers));
  // Peers that wait for a slow GPU draw less power too, so equal power alone is no recovery.
  const bool keeps_up = own.clock_mhz >= std::min(*slow_clock + kClockMargin, 1.0) * peers.clock_mhz;
  const bool is_at_its_limit = recent.power_limit && own.power_watts >= kFullPower * *recent.power_limit;
  // Nor is it one that its peers have become as slow.
  const bool has_sped_up = own.clock_mhz > (1 + kClockMargin) * clock_when_found(gpu).value_or(0);
  return (keeps_up && has_sped_up) || is_at_its_limit ? Verdict::clear() : Verdict::unsettled();
}

void accept_pace(Slot& slot, Moment /*now*/) {
  const auto& recent = slot.live.memory.get<RecentPace>();
  if (recent.busy_pace) slot.remember(kAcceptedClock, recent.busy_pace->clock_mhz);
}

void forget_pace(Slot& slot) { slot.live.memory.get<RecentPace>() = {}; }

}  // namespace

const GpuCheck kSlowCheck{
    .kind = Kind::kSlow,
    .stored = kSlowNumbers,
    .update = update_pace,
    .judge = judge_slow,
    .accept = accept_pace,
    .pause = forget_pace,
};

}  // namespace gpuwitness::health
