#include "model/profile.h"

#include <algorithm>

#include "base/text.h"
#include "model/changes.h"

namespace gpuwitness {
namespace {

constexpr size_t kMaxChanges = 1000;

template <class T>
Result<> read_number(const Document& item, std::optional<T>& out) {
  if (item.text.empty()) return {};
  std::string_view text = item.text;
  const double number = consume_decimal(text).value_or(0);
  if (number > 0 && number < 1e9 && text.empty() && static_cast<T>(number) == number) {
    out = static_cast<T>(number);
    return {};
  }
  return fail("line {}: {} cannot be '{}'; it takes a number above zero, or null", item.line, item.key,
              sanitize(item.text));
}

Result<> read_field(const Document& item, Profile& profile) {
  const std::vector<std::string> keys = {"format",     "device_name", "driver_version",    "compute_capability",
                                         "memory_mib", "gpu_count",   "power_limit_watts", "power_mode",
                                         "filled",     "conditions"};
  const std::string key = lower(item.key);
  if (std::ranges::count(keys, key) == 0) {
    return fail("line {}: unknown key '{}'; did you mean '{}'?", item.line, sanitize(item.key), nearest(key, keys));
  }
  if (key == "filled" || key == "conditions") return {};
  if (item.shape != Document::Shape::kText) return fail("line {}: {} takes a single value", item.line, key);
  if (key == "memory_mib") return read_number(item, profile.memory_mib);
  if (key == "gpu_count") return read_number(item, profile.gpu_count);
  if (key == "power_limit_watts") return read_number(item, profile.power_limit_watts);
  if (key == "format") {
    if (item.text == "1" || item.text == "1.0") return {};
    return fail("line {}: it has format {}, and this release knows only 1; use a newer gpuwitness", item.line,
                sanitize(item.text));
  }
  (key == "device_name"      ? profile.device_name
   : key == "driver_version" ? profile.driver_version
   : key == "power_mode"     ? profile.power_mode
                             : profile.compute_capability) = sanitize(trim(item.text));
  return {};
}

void add_gpu(GpuConditions& seen, const GpuSnapshot& gpu) {
  const Readings& readings = gpu.readings;
  ++seen.observations;
  if (is_throttled(readings)) ++seen.throttled_observations;
  if (const auto limit = readings.number(Field::kPowerLimit)) seen.power_limit_watts = limit;
  if (const auto most = readings.number(Field::kMaxSmClock)) seen.max_sm_clock_mhz = most;
  seen.power_mode = readings.text(Field::kPowerMode).value_or(seen.power_mode);
  if (const auto clock = readings.number(Field::kSmClock)) {
    seen.lowest_sm_clock_mhz = std::min(seen.lowest_sm_clock_mhz.value_or(*clock), *clock);
    seen.highest_sm_clock_mhz = std::max(seen.highest_sm_clock_mhz.value_or(*clock), *clock);
  }
  for (const std::string& reason : readings.throttle_reasons()) {
    if (std::ranges::count(seen.throttle_reasons, reason) == 0) seen.throttle_reasons.push_back(reason);
  }
}

}  // namespace

Result<Profile> read_profile(const Document& document) {
  if (document.shape != Document::Shape::kMap)
    return fail("this is no profile; write one with gpuwitness profile --output FILE");
  Profile profile;
  for (const Document& item : document.items) {
    if (const auto read = read_field(item, profile); !read) return propagate(read);
  }
  return profile;
}

void fill_profile(Profile& profile, const GpuSnapshot& gpu, const std::vector<GpuSnapshot>& gpus) {
  const auto fill = [&]<class T>(const char* key, T& field, const T& observed) {
    if (field != T() || observed == T()) return;
    field = observed;
    profile.filled.emplace_back(key);
  };
  const auto memory = gpu.readings.number(Field::kMemoryTotal);
  // A GPU that does not answer just now is still one of them.
  const auto count = std::ranges::count_if(gpus, [&](const GpuSnapshot& one) {
    return one.model == gpu.model || (one.model.empty() && one.probe_status != ProbeStatus::kNotAsked);
  });
  fill("device_name", profile.device_name, gpu.model);
  fill("driver_version", profile.driver_version, gpu.readings.text(Field::kDriverVersion).value_or(""));
  fill("compute_capability", profile.compute_capability, gpu.readings.text(Field::kComputeCapability).value_or(""));
  fill("memory_mib", profile.memory_mib, memory ? std::optional(static_cast<int>(*memory)) : std::nullopt);
  fill("gpu_count", profile.gpu_count, std::optional(static_cast<int>(count)));
}

void add_observation(Conditions& conditions, const Snapshot* previous, const Snapshot& snapshot) {
  ++conditions.observations;
  if (!snapshot.responded()) {
    ++conditions.failed_observations;
    return;
  }
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (!gpu.responded()) continue;
    const auto seen = std::ranges::find(conditions.gpus, gpu.pci, &GpuConditions::pci);
    add_gpu(seen != conditions.gpus.end() ? *seen
                                          : conditions.gpus.emplace_back(GpuConditions{gpu.pci, gpu.uuid, gpu.model}),
            gpu);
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

bool is_throttled(const Readings& readings) {
  return std::ranges::any_of(readings.throttle_reasons(),
                             [](const std::string& reason) { return reason != "gpu_idle"; });
}

}  // namespace gpuwitness
