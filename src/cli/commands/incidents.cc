// set-healthy and ack.
#include "apps/agent/control.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "outputs/compat/gpud/set_healthy.h"

namespace gpuwitness::cli {
namespace {

OrExit<CommandReply> send_about_incidents(const Arguments& arguments, std::string_view route,
                                          std::optional<Duration> length) {
  const SetHealthy command{.gpu = arguments.text(opt::kGpu),
                           .incident = arguments.text(opt::kIncident),
                           .all = arguments.is_on(opt::kAll),
                           .note = arguments.text(opt::kNote),
                           .by = operator_name(arguments)};
  const std::string component = lower(join(arguments.operands(), ""));
  if (!command.all && command.gpu.empty() && command.incident.empty() && component.empty()) {
    return tl::unexpected(
        report_error({"say which incidents: give --gpu, --incident, --all or a kind such as xid"}, kExitWrongCall));
  }
  if (const auto checked = compat::check_component_names(component); !checked)
    return tl::unexpected(report_error(checked.error(), kExitWrongCall));
  return send_command(arguments, route, to_json_text(compat::SetHealthyRequest{command, component, length}));
}

int set_healthy(const Arguments& arguments) {
  const auto reply = send_about_incidents(arguments, agent::kSetHealthyRoute, std::nullopt);
  if (!reply) return reply.error();
  std::string text;
  for (const Incident& incident : reply->incidents)
    text += fmt::format("Closed {}: {}\n", incident.id, headline(incident));
  return print_reply(arguments, *reply, text + compat::gpud_confirmation(lower(join(arguments.operands(), ""))));
}

int ack(const Arguments& arguments) {
  const auto reply = send_about_incidents(arguments, agent::kAckRoute, arguments.duration(opt::kFor));
  if (!reply) return reply.error();
  std::string text;
  Time until{};
  for (const Incident& incident : reply->incidents) {
    text += fmt::format("Acknowledged {}: {}\n", incident.id, headline(incident));
    if (incident.ack) until = incident.ack->until.value_or(until);
  }
  return print_reply(arguments, *reply,
                     text + fmt::format("No reminders until {}, unless it gets worse.\n", plain_time(until)));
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

Command ack_command() {
  return {.name = "ack",
          .summary = "Say that you have an incident, which stops its reminders",
          .options = {&opt::kGpu, &opt::kIncident, &opt::kAll, &opt::kNote, &opt::kFor, &opt::kBy, &opt::kJson,
                      &opt::kStateDir, &opt::kConfig},
          .operands = "[COMPONENT]",
          .max_operands = 1,
          .run = ack,
          .footer = "It chooses incidents as set-healthy does, and changes no health. Without --for, it lasts 12h."};
}

}  // namespace gpuwitness::cli
