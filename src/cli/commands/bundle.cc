#include "apps/tools/bundle.h"

#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

std::string identity_table(const tools::Evidence& evidence) {
  std::string driver;
  for (const GpuSnapshot& gpu : evidence.frame.gpus) driver = gpu.readings.text(Field::kDriverVersion).value_or(driver);
  Table table;
  table.add({"Node", or_dash(evidence.report.node)});
  table.add({"Made", plain_time(evidence.frame.at)});
  table.add({"Product UUID", or_dash(evidence.machine.product_uuid)});
  table.add({"System", or_dash(evidence.machine.os)});
  table.add({"Kernel", or_dash(evidence.machine.kernel)});
  table.add({"Driver", or_dash(driver)});
  table.add({"gpuwitness", std::string(version())});
  return table.text();
}

std::string serial_table(const std::vector<GpuReport>& gpus) {
  Table table({"GPU", "PCI", "MODEL", "UUID", "SERIAL", "HEALTH"});
  for (const GpuReport& gpu : gpus) {
    table.add({or_dash(gpu.index), gpu.pci.text(), or_dash(gpu.model), or_dash(gpu.uuid), or_dash(gpu.serial),
               std::string(name(gpu.health))});
  }
  return table.text();
}

std::string summarize(const tools::Evidence& evidence) {
  const Report& report = evidence.report;
  std::string text = replay_banner(report.replay) + identity_table(evidence) + "\n" + serial_table(report.gpus);
  for (const Incident& incident : report.incidents) text += "\n" + describe(incident, report.at, /*all_lines=*/true);
  if (!evidence.history.incidents.empty()) text += "\nAll incidents\n" + incident_table(evidence.history.incidents);
  for (const std::string& part : evidence.left_out) text += "\nLeft out: " + part + "\n";
  return text;
}

std::optional<tools::AgentRecords> ask_records(const Arguments& arguments) {
  auto report = ask_report(arguments);
  if (!report) return std::nullopt;
  auto past = ask_history(arguments);
  if (!past) return std::nullopt;
  return tools::AgentRecords{std::move(*report), std::move(*past)};
}

int bundle(const Arguments& arguments) {
  const std::string path = arguments.text(opt::kOutput);
  if (path.empty()) return report_error({"bundle needs --output FILE.tar.gz"}, kExitWrongCall);
  const auto node = node_setup(arguments);
  if (!node) return report_error(node.error(), kExitWrongCall);

  const tools::Evidence evidence = tools::collect_evidence(*node, [&] { return ask_records(arguments); });
  turn_colour_off();
  const auto written = tools::write_bundle(path, evidence, summarize(evidence));
  if (!written) return report_error(written.error(), kExitFailed);

  for (const std::string& part : written->left_out) os::log("left out {}", part);
  if (arguments.is_on(opt::kJson)) {
    print_json(*written);
  } else {
    print(fmt::format("Wrote {} with {}. Look through it before you send it.\n", sanitize(path),
                      counted(written->files.size(), "file")));
  }
  return 0;
}

}  // namespace

Command bundle_command() {
  return {.name = "bundle",
          .summary = "Pack the evidence for a vendor's repair ticket",
          .options = observing_options({&opt::kOutput, &opt::kJson, &opt::kStateDir, &opt::kNodeName, &opt::kPolicy}),
          .run = bundle,
          .footer = "It finishes while the driver hangs, and works without an agent."};
}

}  // namespace gpuwitness::cli
