#include "cli/profiling.h"

#include <algorithm>

#include "base/text.h"
#include "cli/command.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/os/log.h"
#include "sources/gpu/observer.h"

namespace gpuwitness::cli {
namespace {

// Observation cannot know which card is meant when they differ.
Result<const GpuSnapshot*> choose_gpu(const Arguments& arguments, const Profile& profile, const Snapshot& snapshot) {
  Report answering;
  std::vector<std::string> choices;
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (!gpu.responded()) continue;
    answering.gpus.push_back({.index = gpu.index, .pci = gpu.pci, .uuid = gpu.uuid, .model = gpu.model});
    choices.push_back(fmt::format("--gpu {}  {}", gpu.index ? std::to_string(*gpu.index) : gpu.pci.text(), gpu.model));
  }
  if (const std::string selector = arguments.text(opt::kGpu); !selector.empty()) {
    return find_gpu(answering, selector).map([&](const GpuReport* gpu) { return snapshot.gpu_at(gpu->pci); });
  }
  const auto& gpus = answering.gpus;
  if (const auto named = std::ranges::find(gpus, profile.device_name, &GpuReport::model); named != gpus.end()) {
    return snapshot.gpu_at(named->pci);
  }
  if (std::ranges::count(gpus, gpus[0].model, &GpuReport::model) == std::ssize(gpus))
    return snapshot.gpu_at(gpus[0].pci);
  return fail("this machine has different cards. Which one is the profile about? Add one of\n  {}",
              join(choices, "\n  "));
}

}  // namespace

OptionList profiling_options() {
  return observing_options({&opt::kOutput, &opt::kGpu, &opt::kDeviceName, &opt::kDriverVersion,
                            &opt::kComputeCapability, &opt::kMemoryMib, &opt::kGpuCount, &opt::kJson});
}

Reply<Profile> make_profile(const Arguments& arguments, const gpu::Options& options) {
  Profile profile{.device_name = sanitize(arguments.text(opt::kDeviceName)),
                  .driver_version = sanitize(arguments.text(opt::kDriverVersion)),
                  .compute_capability = sanitize(arguments.text(opt::kComputeCapability)),
                  .memory_mib = arguments.number(opt::kMemoryMib),
                  .gpu_count = arguments.number(opt::kGpuCount)};
  if (profile.memory_mib == 0 || profile.gpu_count == 0) {
    return tl::unexpected(report_error({"--memory-mib and --gpu-count take a number above zero"}, kExitWrongCall));
  }
  const int given = !profile.device_name.empty() + !profile.driver_version.empty() +
                    !profile.compute_capability.empty() + profile.memory_mib.has_value() +
                    profile.gpu_count.has_value();
  if (!options.probe || given == 5) return profile;

  const Snapshot snapshot = gpu::Observer(options).observe_patiently();
  if (!snapshot.responded()) {
    os::log("no GPU answers, so no field was filled: {}", snapshot.problem);
    if (given > 0) return profile;
    return tl::unexpected(
        report_error({"give the fields as flags, such as --device-name, or add --no-hardware-probe"}, kExitCannotTell));
  }
  const auto gpu = choose_gpu(arguments, profile, snapshot);
  if (!gpu) return tl::unexpected(report_error(gpu.error(), kExitWrongCall));
  if (!profile.device_name.empty() && profile.device_name != (*gpu)->model) {
    os::log("--device-name stays as you gave it, but the card here calls itself {}", (*gpu)->model);
  }
  fill_profile(profile, **gpu, snapshot.gpus);
  if (!profile.filled.empty())
    os::log("filled from {}: {}", gpu_name((*gpu)->index, (*gpu)->pci), join(profile.filled, ", "));
  return profile;
}

Result<> write_profile(const Arguments& arguments, const Profile& profile) {
  const std::string path = arguments.text(opt::kOutput);
  const std::string text = to_json_text(profile, JsonStyle::kIndented) + "\n";
  auto written = path.empty() || path == "-" ? Result<>() : os::replace_file(path, text);
  if (path.empty() || path == "-" || !written) print(text);  // a long measurement is not lost to a full disk
  return written;
}

}  // namespace gpuwitness::cli
