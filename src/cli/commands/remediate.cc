#include "apps/remediate/options.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/kube_setup.h"
#include "platform/os/files.h"

namespace gpuwitness::cli {
namespace {

Result<remediate::Options> remediate_options(const Arguments& arguments) {
  auto api = api_options(arguments);
  if (!api) return propagate(api);
  const auto duration = [&](std::string_view option) { return arguments.duration(option).value_or(0ms); };
  const std::string own_space = os::read_value(os::join_path(api->credentials, "namespace")).value_or("");
  remediate::Options options{
      .api = std::move(*api),
      .listen = net::parse_address(arguments.is_set("listen") ? arguments.text("listen") : "127.0.0.1:15135")
                    .value_or(net::Address()),
      .namespace_name = arguments.is_set("kube-namespace") ? arguments.text("kube-namespace") : own_space,
      .identity = os::environment("POD_NAME").value_or(os::host_name()),
      .act = arguments.is_on("act"),
      .interval = duration("interval"),
      .budget = parse_integer<int>(arguments.text("budget")).value_or(0),
      .breaker_percent = parse_integer<int>(arguments.text("breaker-percent")).value_or(0),
      .drain_deadline = duration("drain-deadline"),
      .reboot_deadline = duration("reboot-deadline"),
      .test_deadline = duration("test-deadline"),
      .test_job = arguments.text("test-job")};
  if (options.namespace_name.empty() && options.act)
    return fail("remediate needs a namespace for its Lease; give --kube-namespace");
  if (options.budget < 1) return fail("budget takes a number of nodes, at least 1");
  if (options.breaker_percent > 100) return fail("breaker-percent takes 0 to 100");
  const std::string command = arguments.text("reboot-command");
  for (const std::string_view word : split(command, " ")) {
    if (!word.empty()) options.reboot_command.emplace_back(word);
  }
  if (!options.reboot_command.empty() && !os::exists(options.reboot_command[0]) &&
      !os::find_program(options.reboot_command[0]))
    return fail("reboot-command: there is no program {}; it runs here, without a shell",
                sanitize(options.reboot_command[0]));
  return options;
}

int control(const Arguments& arguments) {
  auto options = remediate_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  const auto ran = remediate::run(std::move(*options));
  return ran ? 0 : report_error(ran.error(), kExitFailed);
}

}  // namespace

Command remediate_command() {
  return {
      .name = "remediate",
      .summary = "Cordon, drain, reboot and return Kubernetes nodes whose GPUs have failed",
      .options = {"act", "budget", "breaker-percent", "drain-deadline", "reboot-command", "reboot-deadline", "test-job",
                  "test-deadline", "interval", "listen", "kube-api", "kube-credentials", "kube-namespace", "config"},
      .run = control,
      .footer = "Without --act it only says what it would do. Unlike the agent, it listens on 127.0.0.1:15135."};
}

}  // namespace gpuwitness::cli
