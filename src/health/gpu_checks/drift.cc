// The node is no longer what the operator qualified with --profile.
#include <algorithm>

#include "base/text.h"
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

// A reading that the profile fixes.
struct ProfiledReading {
  Field field;
  std::string_view key;  // in the profile
  std::string wanted;    // empty if the profile leaves it open
};

std::vector<ProfiledReading> profiled_readings(const Profile& profile) {
  const auto as_text = [](const auto& number) { return number ? fmt::format("{}", *number) : ""; };
  return {
      {Field::kDriverVersion, "driver_version", profile.driver_version},
      {Field::kComputeCapability, "compute_capability", profile.compute_capability},
      {Field::kMemoryTotal, "memory_mib", as_text(profile.memory_mib)},
      {Field::kPowerLimit, "power_limit_watts", as_text(profile.power_limit_watts)},
      {Field::kPowerMode, "power_mode", profile.power_mode},
  };
}

// The GPUs that are of the profile's model, or may be. A node can have other devices beside them.
int count_profiled_gpus(const State& state, const Profile& profile) {
  return static_cast<int>(std::ranges::count_if(state.slots, [&](const Slot& slot) {
    const bool is_unnamed = slot.model.empty() && !slot.passed_through;
    return slot.is_checked() && (is_unnamed || slot.model == profile.device_name);
  }));
}

Verdict judge_drift(const GpuView& gpu) {
  if (!gpu.settings.profile) return Verdict::clear(ClosedBy::kOperator);
  const Profile& profile = *gpu.settings.profile;
  Fault fault{.reason = "profile_differs"};
  std::vector<std::string> differences;
  if (!profile.device_name.empty() && !gpu.slot.model.empty() && gpu.slot.model != profile.device_name) {
    const bool is_additional = profile.gpu_count && count_profiled_gpus(gpu.state, profile) >= *profile.gpu_count;
    if (is_additional) return Verdict::clear();
    differences.push_back(fmt::format("device_name is {}, not {}", gpu.slot.model, profile.device_name));
  }
  for (const auto& [field, key, wanted] : profiled_readings(profile)) {
    const Reading& reading = gpu.readings[field];
    if (wanted.empty() || !reading.is_observed() || to_string(reading) == wanted) continue;
    fault.evidence_fields.push_back(field);
    differences.push_back(fmt::format("{} is {}, not {}", key, to_string(reading), wanted));
  }
  if (differences.empty()) return Verdict::clear();
  fault.evidence = join(differences, "; ");
  return Verdict::fault(std::move(fault));
}

Verdict judge_gpu_count(const NodeView& node) {
  const std::optional<Profile>& profile = node.settings.profile;
  if (!profile || !profile->gpu_count) return Verdict::clear(ClosedBy::kOperator);
  if (!node.state.live.driver_answers) return Verdict::no_evidence();
  const int wanted = *profile->gpu_count;
  const auto count = std::ranges::count_if(node.state.slots,
                                           [](const Slot& slot) { return slot.is_checked() && !slot.passed_through; });
  if (count == wanted || count_profiled_gpus(node.state, *profile) == wanted) return Verdict::clear();
  return Verdict::fault(
      {.reason = "profile_differs", .evidence = fmt::format("gpu_count is {}, not {}", count, wanted)});
}

}  // namespace

const GpuCheck kDriftCheck{.kind = Kind::kDrift, .judge = judge_drift, .judge_node = judge_gpu_count};

}  // namespace gpuwitness::health
