#include "apps/gateway/retire.h"

#include "base/text.h"
#include "cli/command.h"
#include "cli/setup.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

int retire_node(const Arguments& arguments) {
  if (arguments.operands().empty())
    return report_error({"say which node is gone, as gpuwitness fleet names it"}, kExitWrongCall);
  const auto url = net::parse_url(arguments.text(opt::kGateway));
  if (!url) return report_error({"gateway: " + url.error().message}, kExitWrongCall);
  const auto token = load_token(arguments);
  if (!token) return report_error(token.error(), kExitWrongCall);
  const gateway::RetireRequest request{arguments.operands()[0], operator_name(arguments), arguments.text(opt::kNote)};
  if (const auto sent = gateway::send_retirement(*url, *token, request); !sent)
    return report_error(sent.error(), kExitFailed);
  print(fmt::format(
      "Retired {}. Its messages stop now, and its alerts within five minutes if Prometheus scrapes the gateway.\n",
      sanitize(request.node)));
  return 0;
}

}  // namespace

Command retire_command() {
  return {.name = "retire",
          .summary = "End the alerts of a node that is gone for good",
          .options = {&opt::kGateway, &opt::kTokenFile, &opt::kNote, &opt::kBy, &opt::kConfig},
          .operands = "[CLUSTER/]NODE",
          .max_operands = 1,
          .run = retire_node,
          .footer = "The node must be silent. If it reports again, it is watched again."};
}

}  // namespace gpuwitness::cli
