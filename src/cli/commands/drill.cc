#include "apps/agent/control.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

int drill(const Arguments& arguments) {
  StartDrill command{.gpu = arguments.text(opt::kGpu)};
  if (command.gpu.empty())
    return report_error({"drill needs --gpu, with an index, UUID or PCI address"}, kExitWrongCall);
  command.xid = arguments.number(opt::kXid).value_or(command.xid);
  command.length = arguments.duration(opt::kFor).value_or(command.length);
  const auto reply = send_command(arguments, agent::kDrillRoute, to_json_text(command));
  if (!reply) return reply.error();
  if (arguments.is_on(opt::kJson)) {
    print_json(*reply);
    return 0;
  }
  for (const Incident& incident : reply->incidents) {
    print(
        fmt::format("{} for {}. It alerts like a real fault, and takes no GPU out of service.\n"
                    "To end it early: gpuwitness set-healthy --incident {}\n",
                    headline(incident), format_duration(command.length), incident.id));
  }
  return 0;
}

}  // namespace

Command drill_command() {
  return {.name = "drill",
          .summary = "Send a marked test fault through the whole alert path",
          .options = {&opt::kGpu, &opt::kXid, &opt::kFor, &opt::kJson, &opt::kStateDir, &opt::kConfig},
          .run = drill,
          .footer = "Without --for, a drill lasts 10m."};
}

}  // namespace gpuwitness::cli
