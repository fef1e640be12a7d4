#include "outputs/compat/gpud/set_healthy.h"

#include "apps/agent/control.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

int set_healthy(const Arguments& arguments) {
  const SetHealthy command{.gpu = arguments.text(opt::kGpu),
                           .incident = arguments.text(opt::kIncident),
                           .all = arguments.is_on(opt::kAll),
                           .note = arguments.text(opt::kNote),
                           .by = operator_name(arguments)};
  const std::string component = lower(join(arguments.operands(), ""));
  if (!command.all && command.gpu.empty() && command.incident.empty() && component.empty()) {
    return report_error(
        {"set-healthy needs to know what to close: give --gpu, --incident, --all or a kind such as xid"},
        kExitWrongCall);
  }
  if (const auto checked = compat::check_component_names(component); !checked)
    return report_error(checked.error(), kExitWrongCall);
  const auto reply =
      send_command(arguments, agent::kSetHealthyRoute, to_json_text(compat::SetHealthyRequest{command, component}));
  if (!reply) return reply.error();
  if (arguments.is_on(opt::kJson)) {
    print_json(*reply);
    return 0;
  }
  for (const Incident& incident : reply->incidents)
    print(fmt::format("Closed {}: {}\n", incident.id, headline(incident)));
  print(compat::gpud_confirmation(component));
  return 0;
}

}  // namespace

Command set_healthy_command() {
  return {.name = "set-healthy",
          .summary = "Close incidents on your word",
          .options = {&opt::kGpu, &opt::kIncident, &opt::kAll, &opt::kNote, &opt::kBy, &opt::kJson, &opt::kStateDir,
                      &opt::kConfig},
          .operands = "[COMPONENT]",
          .max_operands = 1,
          .run = set_healthy,
          .footer =
              "COMPONENT is a kind of incident, such as xid, or gpud's name for one. An incident must match every "
              "selector given.\n"
              "A new fault opens a new incident at once. Exit status 1: nothing matched."};
}

}  // namespace gpuwitness::cli
