#include "apps/remediate/run.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/kube_setup.h"
#include "platform/os/files.h"

namespace gpuwitness::cli {
namespace {

// The words of --reboot-command; none if kured is to be asked.
Result<std::vector<std::string>> reboot_command(const Arguments& arguments) {
  const std::string command = arguments.text(opt::kRebootCommand);
  std::vector<std::string> words;
  for (const std::string_view word : split(command, " ")) {
    if (!word.empty()) words.emplace_back(word);
  }
  if (words.empty() || os::exists(words[0]) || os::find_program(words[0])) return words;
  return fail("reboot-command: there is no program {}; it runs here, without a shell", sanitize(words[0]));
}

Result<remediate::Options> remediate_options(const Arguments& arguments) {
  auto api = api_options(arguments);
  if (!api) return propagate(api);
  const std::string own_namespace = os::read_value(os::join_path(api->credentials, "namespace")).value_or("");
  remediate::Options options{
      .api = std::move(*api),
      .listen = arguments.is_set(opt::kListen) ? arguments.address(opt::kListen) : net::Address{"127.0.0.1", 15135},
      .namespace_name = arguments.is_set(opt::kKubeNamespace) ? arguments.text(opt::kKubeNamespace) : own_namespace,
      .identity = os::environment("POD_NAME").value_or(os::host_name()),
      .act = arguments.is_on(opt::kAct),
      .interval = arguments.duration(opt::kInterval).value_or(0ms),
      .budget = arguments.number(opt::kBudget).value_or(0),
      .breaker_percent = arguments.number(opt::kBreakerPercent).value_or(0),
      .drain_deadline = arguments.duration(opt::kDrainDeadline).value_or(0ms),
      .reboot_deadline = arguments.duration(opt::kRebootDeadline).value_or(0ms),
      .test_deadline = arguments.duration(opt::kTestDeadline).value_or(0ms),
      .test_job = arguments.text(opt::kTestJob)};
  if (options.namespace_name.empty() && options.act)
    return fail("remediate needs a namespace for its Lease; give --kube-namespace");
  const auto effect = arguments.choice<remediate::TaintEffect>(opt::kDeviceTaint);
  if (!effect) return propagate(effect);
  options.device_taint = *effect;
  if (options.budget < 1 && *effect == remediate::TaintEffect::kNone)
    return fail("budget takes a number of nodes, at least 1; or 0 with --device-taint, to do nothing but taint");
  if (options.breaker_percent > 100) return fail("breaker-percent takes 0 to 100");
  auto command = reboot_command(arguments);
  if (!command) return propagate(command);
  options.reboot_command = std::move(*command);
  return options;
}

int run_controller(const Arguments& arguments) {
  auto options = remediate_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  const auto ran = remediate::run(std::move(*options));
  return ran ? 0 : report_error(ran.error(), kExitFailed);
}

}  // namespace

Command remediate_command() {
  return {.name = "remediate",
          .summary = "Cordon, drain, reboot and return Kubernetes nodes whose GPUs have failed",
          .options = {&opt::kAct, &opt::kBudget, &opt::kDeviceTaint, &opt::kBreakerPercent, &opt::kDrainDeadline,
                      &opt::kRebootCommand, &opt::kRebootDeadline, &opt::kTestJob, &opt::kTestDeadline, &opt::kInterval,
                      &opt::kListen, &opt::kKubeApi, &opt::kKubeCredentials, &opt::kKubeNamespace, &opt::kConfig,
                      &opt::kLogLevel},
          .run = run_controller,
          .footer = "Without --act it only says what it would do.",
          .own_help = {{&opt::kListen, "Where to serve its metrics [127.0.0.1:15135]"}}};
}

}  // namespace gpuwitness::cli
