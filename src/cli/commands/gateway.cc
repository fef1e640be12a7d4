#include "apps/gateway/gateway.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/setup.h"

namespace gpuwitness::cli {
namespace {

Result<gateway::Options> gateway_options(const Arguments& arguments) {
  auto notify = notify_options(arguments, "http://{node}:15133/");
  if (!notify) return propagate(notify);
  if (notify->channels.empty() && !arguments.is_set("prometheus"))
    return fail(
        "the gateway needs somewhere to send cards; add --notify CHANNEL=URL, or for its page alone --prometheus URL");
  // Its defaults differ from the agent's, so that both can run on one machine.
  const std::string listen = arguments.is_set("listen") ? arguments.text("listen") : "127.0.0.1:15134";
  gateway::Options options{.listen = net::parse_address(listen).value_or(net::Address()),
                           .state_dir = state_dir(arguments) + (arguments.is_set("state-dir") ? "" : "-gateway"),
                           .notify = std::move(*notify)};
  if (arguments.is_set("prometheus")) {
    const auto url = net::parse_url(arguments.text("prometheus"));
    if (!url) return fail("prometheus: {}", url.error().message);
    options.prometheus = *url;
  }
  auto token = load_token(arguments);
  if (!token) return propagate(token);
  options.token = std::move(*token);
  return options;
}

int serve(const Arguments& arguments) {
  auto options = gateway_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  const auto ran = gateway::run(std::move(*options));
  return ran ? 0 : report_error(ran.error(), kExitFailed);
}

}  // namespace

Command gateway_command() {
  return {
      .name = "gateway",
      .summary = "Turn a fleet's Alertmanager and Nightingale webhooks into cards, and serve its page",
      .options = {"listen", "state-dir", "prometheus", "notify", "language", "repeat", "node-url", "fleet-url",
                  "token-file", "config"},
      .run = serve,
      .footer = "Unlike the agent, it listens on 127.0.0.1:15134 and keeps its state in /var/lib/gpuwitness-gateway."};
}

}  // namespace gpuwitness::cli
