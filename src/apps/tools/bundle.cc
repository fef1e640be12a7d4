#include "apps/tools/bundle.h"

#include <algorithm>

#include "apps/agent/once.h"
#include "base/json.h"
#include "base/text.h"
#include "platform/archive/gzip.h"
#include "platform/os/files.h"
#include "sources/gpu/nvidia_smi/smi_command.h"
#include "sources/gpu/observer.h"
#include "sources/host/readers.h"
#include "sources/kernel_log/saved/excerpt.h"

namespace gpuwitness::tools {
namespace {

constexpr Duration kMaxProbeTimeout = 5s;

// A process's title can hold its arguments, so only the program's name stays.
void redact_titles(std::vector<Process>& processes) {
  for (Process& process : processes) process.name = os::base_name(before(process.name, " "));
}

void redact_text(std::string& text) { text = kernel_log::without_secrets(text); }

void redact_incident(Incident& incident) {
  redact_titles(incident.processes);
  redact_text(incident.subject);
  redact_text(incident.note);
  redact_text(incident.summary);
  for (auto& [argument, value] : incident.arguments) redact_text(value);
  redact_text(incident.evidence);
  for (std::string& line : incident.lines) redact_text(line);
}

// `nvidia-smi -q` opens every GPU, so it is not run while one of them hangs.
Result<std::string> read_full_report(const gpu::Options& options, const Snapshot& snapshot) {
  if (!options.probe || !snapshot.responded() || snapshot.one_by_one)
    return fail("the driver does not answer for all GPUs together");
  const auto smi = gpu::SmiCommand::locate(options.nvidia_smi, options.driver_root, options.host_root);
  if (!smi) return propagate(smi);
  const os::Output output = os::Subprocess().run(smi->job(gpu::SmiQuery::kEverything, {}, {}), 2 * options.timeout);
  if (output.hung() || output.out.empty()) return fail("it gave no answer");
  return without_process_lists(output.out);
}

void attach(Evidence& evidence, const std::string& file, Result<std::string> content) {
  if (content) {
    evidence.attachments.push_back({file, std::move(*content)});
  } else {
    evidence.left_out.push_back(fmt::format("{}: {}", file, content.error().message));
  }
}

}  // namespace

void redact(Evidence& evidence) {
  evidence.report.channels.clear();
  for (SourceReport& source : evidence.report.sources) redact_text(source.problem);
  for (GpuReport& gpu : evidence.report.gpus) redact_titles(gpu.processes);
  for (Incident& incident : evidence.report.incidents) redact_incident(incident);
  for (Incident& incident : evidence.history.incidents) redact_incident(incident);
  for (EventRecord& event : evidence.history.events) redact_text(event.line);
  for (GpuSnapshot& gpu : evidence.frame.gpus) redact_titles(gpu.processes);
}

std::string without_process_lists(std::string_view full_report) {
  constexpr std::string_view kEntryIndent = "     ";  // deeper than the four spaces of a section's heading
  std::string text;
  bool in_process_list = false;
  for (const std::string_view line : split(full_report, "\n")) {
    if (trim(line).starts_with("Processes")) {
      in_process_list = true;
    } else if (!line.starts_with(kEntryIndent)) {
      in_process_list = false;
    }
    if (!in_process_list) text += sanitize(line) + "\n";
  }
  return text;
}

Evidence collect_evidence(NodeSetup node, const std::function<std::optional<AgentRecords>()>& ask_agent) {
  node.hardware.timeout = std::min(node.hardware.timeout, kMaxProbeTimeout);
  Evidence evidence{.frame = Frame{gpu::Observer(node.hardware).observe()}};
  if (std::optional<AgentRecords> records = ask_agent()) {
    evidence.report = std::move(records->report);
    evidence.history = std::move(records->history);
  } else {
    evidence.left_out.emplace_back(
        "the agent's ledger: no agent answers, so the incidents are from this boot's kernel log alone");
    evidence.report = agent::judge_once(node.kernel_log, node.hardware.host_root, node.settings, evidence.frame);
    evidence.history.incidents = evidence.report.incidents;
  }
  redact(evidence);
  attach(evidence, "kernel-lines.txt", kernel_log::excerpt(node.kernel_log));
  attach(evidence, "nvidia-smi-q.txt", read_full_report(node.hardware, evidence.frame));
  evidence.machine = host::read_machine(node.hardware.host_root);
  return evidence;
}

Result<Bundle> write_bundle(const std::string& path, const Evidence& evidence, const std::string& summary) {
  std::vector<archive::Member> members = {{"report.json", to_json_text(evidence.report, JsonStyle::kIndented)},
                                          {"history.json", to_json_text(evidence.history, JsonStyle::kIndented)},
                                          {"snapshot.json", to_json_text(evidence.frame, JsonStyle::kIndented)}};
  members.insert(members.end(), evidence.attachments.begin(), evidence.attachments.end());
  members.push_back({"summary.txt", summary});

  Bundle bundle{.output = path, .left_out = evidence.left_out};
  for (archive::Member& member : members) {
    member.path = "gpuwitness/" + member.path;
    bundle.files.push_back(member.path);
  }
  const auto packed = archive::tar(members, evidence.frame.at);
  if (!packed) return propagate(packed);
  if (const auto written = os::replace_file(path, archive::gzip(*packed), 0600); !written) return propagate(written);
  return bundle;
}

}  // namespace gpuwitness::tools
