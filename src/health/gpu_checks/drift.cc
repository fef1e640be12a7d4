// The node is no longer what the operator qualified with --profile.
#include <algorithm>

#include "base/text.h"
#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {
namespace {

Fault drift(std::string evidence) {
  return {.severity = Health::kDegraded,
          .summary = "The hardware or driver differs from the qualified profile",
          .evidence = std::move(evidence),
          .remedy = "Put it back, or qualify the node again and restart the agent with the new profile.",
          .closes_when = "an observation matches the profile"};
}

// A node can have other cards beside those that its profile is about.
int profiled_gpus(const State& state, const Profile& profile) {
  return static_cast<int>(std::ranges::count_if(state.slots, [&](const Slot& slot) {
    const bool unnamed = slot.model.empty() && !slot.passed_through;
    return !slot.retired && !slot.log_only && (unnamed || slot.model == profile.device_name);
  }));
}

}  // namespace

Verdict judge_drift(const GpuView& gpu) {
  if (!gpu.settings.profile) return Verdict::clear(ClosedBy::kOperator);
  const Profile& profile = *gpu.settings.profile;
  std::vector<std::string> differences;
  if (!profile.device_name.empty() && !gpu.slot.model.empty() && gpu.slot.model != profile.device_name) {
    if (profile.gpu_count && profiled_gpus(gpu.state, profile) >= *profile.gpu_count) return Verdict::clear();
    differences.push_back(fmt::format("device_name is {}, not {}", gpu.slot.model, profile.device_name));
  }
  std::vector<Field> fields;
  const auto check = [&](Field field, std::string_view key, const std::string& wanted) {
    if (wanted.empty() || !gpu.readings[field].is_observed() || to_string(gpu.readings[field]) == wanted) return;
    fields.push_back(field);
    differences.push_back(fmt::format("{} is {}, not {}", key, to_string(gpu.readings[field]), wanted));
  };
  const auto words = [](const auto& number) { return number ? fmt::format("{}", *number) : ""; };
  check(Field::kDriverVersion, "driver_version", profile.driver_version);
  check(Field::kComputeCapability, "compute_capability", profile.compute_capability);
  check(Field::kMemoryTotal, "memory_mib", words(profile.memory_mib));
  check(Field::kPowerLimit, "power_limit_watts", words(profile.power_limit_watts));
  check(Field::kPowerMode, "power_mode", profile.power_mode);
  if (differences.empty()) return Verdict::clear();
  Fault fault = drift(join(differences, "; "));
  fault.evidence_fields = std::move(fields);
  return Verdict::fault(std::move(fault));
}

Verdict judge_gpu_count(const State& state, const Settings& settings) {
  if (!settings.profile || !settings.profile->gpu_count) return Verdict::clear(ClosedBy::kOperator);
  if (!state.live.driver_answers) return Verdict::no_evidence();
  const int wanted = *settings.profile->gpu_count;
  const auto all = std::ranges::count_if(
      state.slots, [](const Slot& slot) { return !slot.retired && !slot.log_only && !slot.passed_through; });
  if (all == wanted || profiled_gpus(state, *settings.profile) == wanted) return Verdict::clear();
  return Verdict::fault(drift(fmt::format("gpu_count is {}, not {}", all, wanted)));
}

}  // namespace gpuwitness::health
