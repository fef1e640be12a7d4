#include "agent/agent.h"
#include "cli/command.h"
#include "cli/setup.h"

namespace gpuwitness::cli {
namespace {

int run(const Arguments& arguments) {
  auto hardware = hardware_options(arguments);
  if (!hardware) return complain(hardware.error(), kExitWrongCall);
  auto health = health_settings(arguments);
  if (!health) return complain(health.error(), kExitWrongCall);
  const auto ran = agent::run({.listen = os::parse_address(arguments.text("listen")).value_or(os::Address()),
                               .state_dir = state_dir(arguments),
                               .kernel_log = arguments.text("kernel-log"),
                               .hardware = std::move(*hardware),
                               .health = std::move(*health)});
  return ran ? 0 : complain(ran.error(), kExitFailed);
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Watch this node's GPUs and serve their health",
          .options = observing_options({"listen", "state-dir", "node-name", "policy", "expire-after"}),
          .run = run,
          .footer = "Each flag is also a key in the --config file and a variable, such as GPUWITNESS_STATE_DIR."};
}

}  // namespace gpuwitness::cli
