#include <algorithm>

#include "base/text.h"
#include "cli/command.h"
#include "cli/profiling.h"
#include "cli/setup.h"
#include "platform/os/clock.h"
#include "platform/os/foreground.h"
#include "platform/os/log.h"
#include "sources/gpu/sampler.h"

namespace gpuwitness::cli {
namespace {

constexpr int kExitCannotRun = 127;

// The limits that the numbers were measured under belong to the profile, where its GPUs agree on them.
void adopt_limits(Profile& profile, const Conditions& conditions) {
  std::vector<GpuConditions> gpus = conditions.gpus;
  if (std::ranges::count(gpus, profile.device_name, &GpuConditions::model) > 0) {
    std::erase_if(gpus, [&](const GpuConditions& gpu) { return gpu.model != profile.device_name; });
  }
  const auto agree = [&](auto member) {
    return !gpus.empty() && std::ranges::count(gpus, gpus[0].*member, member) == std::ssize(gpus);
  };
  if (agree(&GpuConditions::power_limit_watts)) profile.power_limit_watts = gpus[0].power_limit_watts;
  if (agree(&GpuConditions::power_mode)) profile.power_mode = gpus[0].power_mode;
}

void tell(const Conditions& conditions) {
  for (GpuConditions gpu : conditions.gpus) {
    if (gpu.throttled_observations == 0) continue;
    std::erase(gpu.throttle_reasons, "gpu_idle");
    os::log("GPU {} was throttled in {} of {}: {}", gpu.pci.text(), gpu.throttled_observations,
            counted(gpu.observations, "observation"), describe_throttle_reasons(gpu.throttle_reasons));
  }
  if (conditions.failed_observations > 0) {
    os::log("{} of {} failed", conditions.failed_observations, counted(conditions.observations, "observation"));
  }
}

int calibrate(const Arguments& arguments) {
  if (arguments.operands().empty())
    return report_error({"calibrate needs a command: gpuwitness calibrate -- CMD..."}, kExitWrongCall);
  auto options = hardware_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  if (!arguments.is_flag(opt::kInterval)) options->interval = 1s;
  const std::string output = arguments.text(opt::kOutput);
  const bool to_stdout = output.empty() || output == "-";
  if (!to_stdout && (os::is_folder(output) || ::access(os::parent_of(output).c_str(), W_OK) != 0)) {
    return report_error({fmt::format("cannot write {}; choose another --output", sanitize(output))}, kExitWrongCall);
  }
  auto profile = make_profile(arguments, *options);
  if (!profile) return profile.error();

  const os::Fd terminated = os::catch_termination();
  // Its arguments can hold secrets, and a profile is passed around.
  Conditions conditions{.command = {os::base_name(arguments.operands()[0])}};
  std::optional<Snapshot> previous;
  const os::Event observed;
  std::optional<gpu::Sampler> sampler;
  if (options->probe) {
    sampler.emplace(*options, [&](Snapshot snapshot) {
      add_observation(conditions, previous ? &*previous : nullptr, snapshot);
      if (snapshot.responded()) previous = std::move(snapshot);
      observed.set();
    });
    // Even the shortest command gets the conditions that it started under.
    os::wait_for_input({observed.fd(), terminated.get()}, 24h);
  }
  const Time started = os::now().wall;
  const auto status = os::run_in_foreground(arguments.operands(), to_stdout, terminated);
  const Time ended = os::now().wall;
  sampler.reset();
  if (!status) return report_error(status.error(), kExitCannotRun);

  conditions.started = started;
  conditions.ended = ended;
  conditions.exit_status = *status;
  adopt_limits(*profile, conditions);
  tell(conditions);
  profile->conditions = std::move(conditions);
  const auto written = write_profile(arguments, *profile);
  return written ? *status : report_error(written.error(), *status != 0 ? *status : kExitFailed);
}

}  // namespace

Command calibrate_command() {
  return {.name = "calibrate",
          .summary = "Run a command, and write a profile with the conditions under which it ran",
          .options = profiling_options(),
          .operands = "-- CMD...",
          .max_operands = SIZE_MAX,
          .run = calibrate,
          .footer =
              "It observes each second unless --interval is given, and exits with CMD's status.\n"
              "Without --output, the profile goes to standard output and CMD's output to standard error."};
}

}  // namespace gpuwitness::cli
