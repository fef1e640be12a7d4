#include "apps/tools/profile.h"

#include <algorithm>
#include <array>
#include <functional>

#include "apps/tools/calibrate.h"
#include "base/text.h"
#include "model/report.h"
#include "platform/os/log.h"
#include "sources/gpu/observer.h"

namespace gpuwitness::tools {
namespace {

// For each field that observation can fill, whether it has a value.
std::array<bool, 5> fields_present(const Profile& profile) {
  return {!profile.device_name.empty(), !profile.driver_version.empty(), !profile.compute_capability.empty(),
          profile.memory_mib.has_value(), profile.gpu_count.has_value()};
}

// A GPU that does not answer just now has no model, and is still counted.
int count_gpus_of_model(const std::vector<GpuSnapshot>& gpus, const std::string& model) {
  return static_cast<int>(std::ranges::count_if(gpus, [&](const GpuSnapshot& gpu) {
    const bool is_silent = gpu.model.empty() && gpu.probe_status != ProbeStatus::kNotAsked;
    return gpu.model == model || is_silent;
  }));
}

}  // namespace

Result<const GpuSnapshot*> choose_profiled_gpu(const Snapshot& snapshot, const std::string& gpu_selector,
                                               const std::string& device_name) {
  Report answering;
  std::vector<std::string> choices;
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (!gpu.responded()) continue;
    answering.gpus.push_back({.index = gpu.index, .pci = gpu.pci, .uuid = gpu.uuid, .model = gpu.model});
    choices.push_back(fmt::format("--gpu {}  {}", gpu.index ? std::to_string(*gpu.index) : gpu.pci.text(), gpu.model));
  }
  const std::vector<GpuReport>& gpus = answering.gpus;
  if (gpus.empty()) return fail(ErrorCode::kUnavailable, "no GPU answers");
  if (!gpu_selector.empty())
    return find_gpu(answering, gpu_selector).map([&](const GpuReport* gpu) { return snapshot.gpu_at(gpu->pci); });
  const auto named = std::ranges::find(gpus, device_name, &GpuReport::model);
  if (named != gpus.end()) return snapshot.gpu_at(named->pci);
  const bool all_of_one_model = std::ranges::count(gpus, gpus.front().model, &GpuReport::model) == std::ssize(gpus);
  if (all_of_one_model) return snapshot.gpu_at(gpus.front().pci);
  return fail("this machine has different GPUs. Which one is the profile about? Add one of\n  {}",
              join(choices, "\n  "));
}

void fill_profile(ProfileFile& profile, const GpuSnapshot& gpu, const std::vector<GpuSnapshot>& gpus) {
  const auto fill = [&]<class T>(const char* key, T& field, const T& observed) {
    const T empty{};
    if (field != empty || observed == empty) return;
    field = observed;
    profile.filled.emplace_back(key);
  };
  const auto memory = gpu.readings.number(Field::kMemoryTotal);
  fill("device_name", profile.device_name, gpu.model);
  fill("driver_version", profile.driver_version, gpu.readings.text(Field::kDriverVersion).value_or(""));
  fill("compute_capability", profile.compute_capability, gpu.readings.text(Field::kComputeCapability).value_or(""));
  fill("memory_mib", profile.memory_mib, memory ? std::optional(static_cast<int>(*memory)) : std::nullopt);
  fill("gpu_count", profile.gpu_count, std::optional(count_gpus_of_model(gpus, gpu.model)));
}

Result<ProfileFile> make_profile(const Profile& given, const std::string& gpu_selector, const gpu::Options& options) {
  ProfileFile profile{given};
  const auto present = fields_present(given);
  if (!options.probe || std::ranges::all_of(present, std::identity())) return profile;

  const Snapshot snapshot = gpu::Observer(options).observe_patiently();
  if (!snapshot.responded()) {
    os::log("no GPU answers, so no field was filled: {}", snapshot.problem);
    if (std::ranges::any_of(present, std::identity())) return profile;
    return fail(ErrorCode::kUnavailable, "give the fields as flags, such as --device-name, or add --no-hardware-probe");
  }
  const auto chosen = choose_profiled_gpu(snapshot, gpu_selector, given.device_name);
  if (!chosen) return propagate(chosen);
  const GpuSnapshot& gpu = **chosen;
  if (!given.device_name.empty() && given.device_name != gpu.model)
    os::log("--device-name stays as you gave it, but the GPU here calls itself {}", gpu.model);
  fill_profile(profile, gpu, snapshot.gpus);
  if (!profile.filled.empty()) os::log("filled from {}: {}", gpu_name(gpu.index, gpu.pci), join(profile.filled, ", "));
  Conditions conditions{.started = snapshot.at, .ended = snapshot.at};
  add_observation(conditions, nullptr, snapshot);
  for (const std::string& warning : warnings_about(conditions)) os::log("{}", warning);
  add_conditions(profile, std::move(conditions));
  return profile;
}

}  // namespace gpuwitness::tools
