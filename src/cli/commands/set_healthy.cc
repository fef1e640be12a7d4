#include "apps/agent/control.h"
#include "base/text.h"
#include "catalog/components.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/terminal.h"
#include "platform/os/files.h"

namespace gpuwitness::cli {
namespace {

std::string user_name() {
  for (const char* variable : {"SUDO_USER", "LOGNAME", "USER"}) {
    if (const auto user = os::environment(variable)) return *user;
  }
  return fmt::format("uid {}", ::getuid());
}

int set_healthy(const Arguments& arguments) {
  const SetHealthy command{.gpu = arguments.text(opt::kGpu),
                           .incident = arguments.text(opt::kIncident),
                           .component = lower(join(arguments.operands(), "")),
                           .all = arguments.is_on(opt::kAll),
                           .note = arguments.text(opt::kNote),
                           .by = arguments.is_set(opt::kBy) ? arguments.text(opt::kBy) : user_name()};
  if (!command.all && command.gpu.empty() && command.incident.empty() && command.component.empty()) {
    return report_error(
        {"set-healthy needs to know what to close: give --gpu, --incident, --all or a kind such as xid"},
        kExitWrongCall);
  }
  auto known = all_names<Kind>();
  for (const catalog::Component& one : catalog::components()) known.emplace_back(one.name);
  for (const std::string_view word :
       command.component.empty() ? std::vector<std::string_view>() : split(command.component, ",")) {
    if (std::ranges::count(known, word) > 0) continue;
    return report_error({fmt::format("there is no component '{}'; did you mean '{}'? A GPU is given with --gpu.",
                                     sanitize(word), nearest(word, known))},
                        kExitWrongCall);
  }
  const auto reply = send_command(arguments, agent::kSetHealthyRoute, to_json_text(command));
  if (!reply) return reply.error();
  if (arguments.is_on(opt::kJson)) {
    print_json(*reply);
    return 0;
  }
  for (const Incident& incident : reply->incidents)
    print(fmt::format("Closed {}: {}\n", incident.id, headline(incident)));
  if (contains(command.component, "accelerator-"))
    print(fmt::format("successfully set components to healthy: {}\n", command.component));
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
