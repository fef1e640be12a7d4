// What a vendor asks for in a repair ticket. No configuration, environment or process title goes in.
#include <algorithm>

#include "apps/agent/once.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/archive/gzip.h"
#include "platform/archive/tar.h"
#include "platform/os/log.h"
#include "sources/gpu/nvidia_smi/smi_command.h"
#include "sources/gpu/observer.h"
#include "sources/host/readers.h"
#include "sources/kernel_log/saved/excerpt.h"

namespace gpuwitness::cli {
namespace {

constexpr Duration kMaxWait = 5s;  // for each call

// A title can hold a program's arguments.
void hide_titles(std::vector<Process>& processes) {
  for (Process& one : processes) one.name = os::base_name(before(one.name, " "));
}

void hide_secrets(std::vector<Incident>& incidents) {
  for (Incident& one : incidents) {
    hide_titles(one.processes);
    for (std::string* text : {&one.subject, &one.note, &one.summary, &one.evidence})
      *text = kernel_log::without_secrets(*text);
    for (std::string& line : one.lines) line = kernel_log::without_secrets(line);
  }
}

void hide_secrets(Report& report, History& past, Frame& frame) {
  report.channels.clear();
  for (SourceReport& one : report.sources) one.problem = kernel_log::without_secrets(one.problem);
  for (GpuReport& gpu : report.gpus) hide_titles(gpu.processes);
  for (GpuSnapshot& gpu : frame.gpus) hide_titles(gpu.processes);
  for (EventRecord& one : past.events) one.line = kernel_log::without_secrets(one.line);
  hide_secrets(report.incidents);
  hide_secrets(past.incidents);
}

// nvidia-smi -q, without its lists of processes. It opens every GPU, so it is left out while one hangs.
Result<std::string> full_report(const gpu::Options& options, const Snapshot& snapshot) {
  if (!options.probe || !snapshot.responded() || snapshot.one_by_one)
    return fail("the driver does not answer for all GPUs together");
  const auto smi = gpu::SmiCommand::locate(options.nvidia_smi, options.driver_root, options.host_root);
  if (!smi) return propagate(smi);
  const os::Output output = os::Subprocess().run(smi->job(gpu::SmiQuery::kEverything, {}, {}), 2 * options.timeout);
  if (output.hung() || output.out.empty()) return fail("it gave no answer");
  std::string text;
  bool in_processes = false;
  for (const std::string_view line : split(output.out, "\n")) {
    in_processes = trim(line).starts_with("Processes") || (in_processes && line.starts_with("     "));
    if (!in_processes) text += sanitize(line) + "\n";
  }
  return text;
}

std::string summary(const Report& report, const History& past, const Frame& frame, const Machine& machine) {
  std::string driver;
  Table cards({"GPU", "PCI", "MODEL", "UUID", "SERIAL", "HEALTH"});
  for (const GpuReport& gpu : report.gpus) {
    cards.add({gpu.index ? std::to_string(*gpu.index) : "-", gpu.pci.text(), or_dash(gpu.model), or_dash(gpu.uuid),
               or_dash(gpu.serial), std::string(name(gpu.health))});
  }
  for (const GpuSnapshot& gpu : frame.gpus) driver = gpu.readings.text(Field::kDriverVersion).value_or(driver);
  Table node;
  for (const auto& [label, value] : {std::pair<std::string, std::string>("Node", report.node),
                                     {"Made", plain_time(frame.at)},
                                     {"Product UUID", machine.product_uuid},
                                     {"System", machine.os},
                                     {"Kernel", machine.kernel},
                                     {"Driver", driver},
                                     {"gpuwitness", std::string(version())}}) {
    node.add({label, or_dash(value)});
  }
  std::string text = replay_banner(report.replay) + node.text() + "\n" + cards.text();
  for (const Incident& one : report.incidents) text += "\n" + describe(one, report.at, true);
  return past.incidents.empty() ? text : text + "\nAll incidents\n" + incident_table(past.incidents);
}

int bundle(const Arguments& arguments) {
  const std::string path = arguments.text(opt::kOutput);
  if (path.empty()) return report_error({"bundle needs --output FILE.tar.gz"}, kExitWrongCall);
  auto hardware = hardware_options(arguments);
  if (!hardware) return report_error(hardware.error(), kExitWrongCall);
  const auto settings = health_settings(arguments);
  if (!settings) return report_error(settings.error(), kExitWrongCall);
  hardware->timeout = std::min(hardware->timeout, kMaxWait);
  turn_colour_off();

  Bundle result{.output = path};
  Frame frame{gpu::Observer(*hardware).observe()};
  auto report = ask_report(arguments);
  auto past = report ? ask_history(arguments) : History();
  if (!report || !past) {
    result.left_out.emplace_back(
        "the agent's ledger: no agent answers, so the incidents are from this boot's kernel log alone");
    report = agent::judge_once(arguments.text(opt::kKernelLog), hardware->host_root, *settings, frame);
    past = History{.incidents = report->incidents};
  }
  hide_secrets(*report, *past, frame);

  std::vector<archive::Member> members = {{"report.json", to_json_text(*report, JsonStyle::kIndented)},
                                          {"history.json", to_json_text(*past, JsonStyle::kIndented)},
                                          {"snapshot.json", to_json_text(frame, JsonStyle::kIndented)}};
  const auto add = [&](const std::string& file, Result<std::string> content) {
    if (content) members.push_back({file, std::move(*content)});
    if (!content) result.left_out.push_back(fmt::format("{}: {}", file, content.error().message));
  };
  add("kernel-lines.txt", kernel_log::excerpt(arguments.text(opt::kKernelLog)));
  add("nvidia-smi-q.txt", full_report(*hardware, frame));
  std::string text = summary(*report, *past, frame, host::read_machine(hardware->host_root));
  for (const std::string& one : result.left_out) text += "\nLeft out: " + one + "\n";
  add("summary.txt", text);
  for (archive::Member& member : members) result.files.push_back(member.path = "gpuwitness/" + member.path);

  const auto written = archive::tar(members, frame.at).and_then([&](const std::string& bytes) {
    return os::replace_file(path, archive::gzip(bytes), 0600);
  });
  if (!written) return report_error(written.error(), kExitFailed);
  for (const std::string& one : result.left_out) os::log("left out {}", one);
  if (arguments.is_on(opt::kJson)) {
    print_json(result);
  } else {
    print(fmt::format("Wrote {} with {}. Look through it before you send it.\n", sanitize(path),
                      counted(members.size(), "file")));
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
