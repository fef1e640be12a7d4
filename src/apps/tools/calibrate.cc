#include "apps/tools/calibrate.h"

#include <algorithm>

#include "apps/tools/throttling.h"
#include "base/text.h"
#include "model/changes.h"
#include "platform/os/clock.h"
#include "platform/os/event.h"
#include "platform/os/files.h"
#include "sources/gpu/sampler.h"

namespace gpuwitness::tools {
namespace {

constexpr size_t kMaxChanges = 1000;

GpuConditions& conditions_of(Conditions& conditions, const GpuSnapshot& gpu) {
  const auto known = std::ranges::find(conditions.gpus, gpu.pci, &GpuConditions::pci);
  if (known != conditions.gpus.end()) return *known;
  return conditions.gpus.emplace_back(GpuConditions{gpu.pci, gpu.uuid, gpu.model});
}

void add_readings(GpuConditions& gpu, const Readings& readings) {
  ++gpu.observations;
  if (is_throttled(readings)) ++gpu.throttled_observations;
  if (const auto limit = readings.number(Field::kPowerLimit)) gpu.power_limit_watts = limit;
  if (const auto max_clock = readings.number(Field::kMaxSmClock)) gpu.max_sm_clock_mhz = max_clock;
  if (const auto mode = readings.text(Field::kPowerMode)) gpu.power_mode = *mode;
  if (const auto clock = readings.number(Field::kSmClock)) {
    gpu.lowest_sm_clock_mhz = std::min(gpu.lowest_sm_clock_mhz.value_or(*clock), *clock);
    gpu.highest_sm_clock_mhz = std::max(gpu.highest_sm_clock_mhz.value_or(*clock), *clock);
  }
  for (const std::string& reason : readings.throttle_reasons()) {
    if (std::ranges::count(gpu.throttle_reasons, reason) == 0) gpu.throttle_reasons.push_back(reason);
  }
}

template <class T>
bool all_agree(const std::vector<GpuConditions>& gpus, T GpuConditions::* member) {
  return !gpus.empty() && std::ranges::count(gpus, gpus.front().*member, member) == std::ssize(gpus);
}

}  // namespace

void add_observation(Conditions& conditions, const Snapshot* previous, const Snapshot& snapshot) {
  ++conditions.observations;
  if (!snapshot.responded()) {
    ++conditions.failed_observations;
    return;
  }
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (gpu.responded()) add_readings(conditions_of(conditions, gpu), gpu.readings);
  }
  if (previous == nullptr) return;
  for (Change& change : compare(*previous, snapshot)) {
    if (conditions.changes.size() < kMaxChanges) {
      conditions.changes.push_back(std::move(change));
    } else {
      ++conditions.changes_left_out;
    }
  }
}

Result<Conditions> run_under_observation(const std::vector<std::string>& argv, const gpu::Options& options,
                                         const Runner& run, const std::function<void(const Snapshot&)>& on_snapshot) {
  const os::Fd terminated = os::catch_termination();
  // The sampler's thread owns these two for as long as it exists.
  Conditions conditions{.command = {os::base_name(argv.front())}};
  std::optional<Snapshot> previous;
  const os::Event observed;
  std::optional<gpu::Sampler> sampler;
  if (options.probe) {
    sampler.emplace(options, [&](Snapshot snapshot) {
      add_observation(conditions, previous ? &*previous : nullptr, snapshot);
      if (on_snapshot) on_snapshot(snapshot);
      if (snapshot.responded()) previous = std::move(snapshot);
      observed.set();
    });
    // Wait for the first observation, so that even the shortest command has one.
    os::wait_for_input({observed.fd(), terminated.get()}, 24h);
  }
  const Time started = os::now().wall;
  const auto exit_status = run(terminated);
  const Time ended = os::now().wall;
  sampler.reset();
  if (!exit_status) return propagate(exit_status);
  conditions.started = started;
  conditions.ended = ended;
  conditions.exit_status = *exit_status;
  return conditions;
}

void add_conditions(ProfileFile& profile, Conditions conditions) {
  std::vector<GpuConditions> gpus;
  std::ranges::copy_if(conditions.gpus, std::back_inserter(gpus),
                       [&](const GpuConditions& gpu) { return gpu.model == profile.device_name; });
  if (gpus.empty()) gpus = conditions.gpus;  // the operator has named the model differently
  const bool has_one_limit = all_agree(gpus, &GpuConditions::power_limit_watts);
  profile.power_limit_watts = has_one_limit ? gpus.front().power_limit_watts : std::nullopt;
  if (all_agree(gpus, &GpuConditions::power_mode)) profile.power_mode = gpus.front().power_mode;
  profile.conditions = std::move(conditions);
}

std::vector<std::string> warnings_about(const Conditions& conditions) {
  std::vector<std::string> warnings;
  for (const GpuConditions& gpu : conditions.gpus) {
    if (gpu.throttled_observations == 0) continue;
    std::vector<std::string> reasons = gpu.throttle_reasons;
    std::erase(reasons, kIdleReason);
    warnings.push_back(fmt::format("GPU {} was throttled in {} of {}: {}", gpu.pci.text(), gpu.throttled_observations,
                                   counted(gpu.observations, "observation"), describe_throttle_reasons(reasons)));
  }
  if (conditions.failed_observations > 0) {
    warnings.push_back(fmt::format("{} of {} failed", conditions.failed_observations,
                                   counted(conditions.observations, "observation")));
  }
  return warnings;
}

}  // namespace gpuwitness::tools
