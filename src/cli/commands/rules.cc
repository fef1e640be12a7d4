#include "apps/gateway/rules.h"

#include "cli/command.h"
#include "cli/fleet_setup.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

int print_rules(const Arguments& arguments) {
  const auto rules = cluster_labels(arguments).and_then([&](const gateway::ClusterLabels& labels) {
    return gateway::write_rules(arguments.is_on(opt::kDcgm) ? gateway::RuleSet::kDcgm : gateway::RuleSet::kAgents,
                                {labels, arguments.list(opt::kKeepLabels), arguments.text(opt::kRunbookUrl)});
  });
  if (!rules) return report_error(rules.error(), kExitWrongCall);
  print(*rules);
  return 0;
}

}  // namespace

Command rules_command() {
  return {.name = "rules",
          .summary = "Print the alert rules for Prometheus or vmalert",
          .options = {&opt::kKeepLabels, &opt::kClusterLabels, &opt::kRunbookUrl, &opt::kDcgm, &opt::kConfig},
          .run = print_rules,
          .footer = "Give the gateway and fleet the same --cluster-labels."};
}

}  // namespace gpuwitness::cli
