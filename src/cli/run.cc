#include "agent/agent.h"
#include "cli/command.h"
#include "cli/kube_setup.h"
#include "cli/setup.h"
#include "os/log.h"

namespace gpuwitness::cli {
namespace {

int run(const Arguments& arguments) {
  auto hardware = hardware_options(arguments);
  if (!hardware) return complain(hardware.error(), kExitWrongCall);
  auto health = health_settings(arguments);
  if (!health) return complain(health.error(), kExitWrongCall);
  auto notify = notify_options(arguments);
  if (!notify) return complain(notify.error(), kExitWrongCall);
  auto kube = kube_options(arguments);
  if (!kube) return complain(kube.error(), kExitWrongCall);
  hardware->reads_paths = kube->plugin.has_value();
  hardware->reads_layout = kube->plugin || kube->api || os::is_folder(kube->kubelet_dir);
  agent::Options options{.listen = os::parse_address(arguments.text("listen")).value_or(os::Address()),
                         .state_dir = state_dir(arguments),
                         .kernel_log = arguments.text("kernel-log"),
                         .hardware = std::move(*hardware),
                         .health = std::move(*health),
                         .notify = std::move(*notify),
                         .kube = std::move(*kube)};
  if (const std::string path = arguments.text("replay"); !path.empty()) {
    if (const auto readable = last_frame(path); !readable) return complain(readable.error(), kExitWrongCall);
    if (options.kube.plugin || options.kube.api)
      os::log("a replay never reaches a scheduler, so Kubernetes is told nothing");
    options.replay = [path](const hardware::FrameSink& sink) {
      const auto read = hardware::read_recording(path, sink);
      os::log("{}", read ? "the replay has ended; still serving its last state" : read.error().message);
    };
    options.health.replay = options.health.probes_hardware = true;
    // This machine's faults are not the recorded node's.
    if (!arguments.is_flag("kernel-log")) options.kernel_log = "none";
  }
  const auto ran = agent::run(std::move(options));
  return ran ? 0 : complain(ran.error(), kExitFailed);
}

}  // namespace

Command run_command() {
  auto names = observing_options({"listen", "state-dir", "node-name", "policy", "expire-after", "frozen-after",
                                  "profile", "replay", "notify", "repeat", "language"});
  std::ranges::copy(kube_option_names(), std::back_inserter(names));
  return {.name = "run",
          .summary = "Watch this node's GPUs and serve their health",
          .options = std::move(names),
          .run = run,
          .footer = "Each flag is also a key in the --config file and a variable, such as GPUWITNESS_STATE_DIR."};
}

}  // namespace gpuwitness::cli
