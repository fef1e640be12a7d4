#include "apps/gateway/gateway.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/fleet_setup.h"
#include "cli/setup.h"

namespace gpuwitness::cli {
namespace {

Result<gateway::Options> gateway_options(const Arguments& arguments) {
  auto notify = notify_options(arguments, "http://{node}:15133/");
  if (!notify) return propagate(notify);
  if (notify->channels.empty() && !arguments.is_set(opt::kPrometheus))
    return fail(
        "the gateway needs somewhere to send messages; add --notify CHANNEL=URL, or for its page alone --prometheus "
        "URL");
  // Its defaults differ from the agent's, so that both can run on one machine.
  const net::Address listen =
      arguments.is_set(opt::kListen) ? arguments.address(opt::kListen) : net::Address{"127.0.0.1", 15134};
  const auto labels = cluster_labels(arguments);
  if (!labels) return propagate(labels);
  gateway::Options options{.listen = listen,
                           .state_dir = state_dir(arguments) + (arguments.is_set(opt::kStateDir) ? "" : "-gateway"),
                           .cluster_labels = *labels,
                           .store_lag = arguments.duration(opt::kStoreLag).value_or(0ms),
                           .notify = std::move(*notify)};
  if (arguments.is_set(opt::kPrometheus)) {
    const auto prometheus = prometheus_from(arguments);
    if (!prometheus) return propagate(prometheus);
    options.prometheus = *prometheus;
  }
  auto token = load_token(arguments);
  if (!token) return propagate(token);
  options.token = std::move(*token);
  if (options.token.empty() && !listen.is_loopback() && !arguments.is_on(opt::kNoToken)) {
    return fail(
        "anyone who reaches {} could have messages sent, and retire nodes\n  Add --token-file FILE with a long random "
        "token, and have Alertmanager send it. To go without, add --no-token.",
        listen.text());
  }
  return options;
}

int run_gateway(const Arguments& arguments) {
  auto options = gateway_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  const auto ran = gateway::run(std::move(*options));
  return ran ? 0 : report_error(ran.error(), kExitFailed);
}

}  // namespace

Command gateway_command() {
  return {.name = "gateway",
          .summary = "Turn a fleet's Alertmanager and Nightingale webhooks into messages, and serve its page",
          .options = with_prometheus_options({&opt::kListen, &opt::kStateDir, &opt::kNotify, &opt::kLanguage,
                                              &opt::kTimezone, &opt::kRepeat, &opt::kStoreLag, &opt::kNodeUrl,
                                              &opt::kFleetUrl, &opt::kTokenFile, &opt::kNoToken}),
          .run = run_gateway,
          .own_help = {{&opt::kListen, "Where to serve [127.0.0.1:15134]"},
                       {&opt::kStateDir,
                        "The outbox [/var/lib/gpuwitness-gateway; without root, ~/.local/state/gpuwitness-gateway]"}}};
}

}  // namespace gpuwitness::cli
