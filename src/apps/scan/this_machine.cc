#include <algorithm>

#include "apps/agent/once.h"
#include "apps/scan/host_history.h"
#include "apps/scan/scan.h"
#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"

namespace gpuwitness::scan {
namespace {

// Observation can disprove these two kinds: the GPU has started since or was only a display card, or the libraries
// match the driver by now.
bool is_disproved_by(const Report& report, const Finding& finding) {
  if (finding.kind != Kind::kInitFailed && finding.kind != Kind::kDriverMismatch) return false;
  return std::ranges::none_of(report.incidents, [&](const Incident& incident) {
    return incident.kind == finding.kind && incident.pci == finding.pci;
  });
}

// Corrects the log's findings by what observation shows, and adds the faults that only it can show.
void merge_observations(const Report& report, std::vector<Finding>& findings) {
  std::erase_if(findings, [&](const Finding& finding) { return is_disproved_by(report, finding); });
  for (Finding& finding : findings) {
    const auto gpu = std::ranges::find(report.gpus, finding.pci, &GpuReport::pci);
    if (gpu != report.gpus.end() && !gpu->uuid.empty()) finding.uuid = gpu->uuid;
  }
  for (const Incident& incident : report.incidents) {
    const bool is_observed_fault = incident.kind != Kind::kBlind && incident.lines.empty();
    if (!is_observed_fault) continue;
    findings.push_back(finding_of(incident));
    findings.back().first_seen = findings.back().last_seen = incident.opened;
  }
}

// Why this machine could not be judged in full.
std::vector<std::string> unread_sources(const Report& report, bool probed) {
  std::vector<std::string> problems;
  for (const Incident& incident : report.incidents) {
    if (incident.kind == Kind::kBlind) problems.push_back(fmt::format("{}\n  {}", incident.evidence, incident.remedy));
  }
  const auto driver = std::ranges::find(report.sources, "nvidia_smi", &SourceReport::name);
  const bool driver_is_down = driver != report.sources.end() && !driver->up;
  if (probed && driver_is_down && report.gpus.empty()) {
    problems.push_back(fmt::format("no NVIDIA GPU found: {}\n  To judge the kernel log alone, add --no-hardware-probe.",
                                   driver->problem));
  }
  const auto silent = std::ranges::find(report.gpus, Health::kUnknown, &GpuReport::health);
  if (problems.empty() && silent != report.gpus.end()) {
    const std::string cause = driver_is_down ? ": " + driver->problem : "";
    problems.push_back(gpu_name(silent->index, silent->pci) + " does not answer" + cause);
  }
  return problems;
}

}  // namespace

ScanResult scan_machine(const tools::NodeSetup& node, const Window& window) {
  const Rules rules{node.settings.policy, window, os::now().wall};
  std::vector<SavedLog> logs = {{.boots = {{}}}};
  RunCollector runs(logs[0], rules);
  uint64_t events = 0;
  const auto on_event = [&](KernelEvent event) {
    const std::string date = plain_time(event.at.wall);
    ++events;
    runs.add(event, {.times = event.times, .date = date}, events);
  };
  const agent::Look look = agent::look_once(node.kernel_log, node.hardware, node.settings, on_event);
  if (look.report.records_lost > 0)
    os::log("the kernel has overwritten the first {} of this boot", counted(look.report.records_lost, "record"));

  Timeline timeline(logs, window, rules.now);
  HostHistory history = piece_together(std::array{logs.data()}, window, timeline);
  ScanResult result{.lines = look.lines,
                    .window = window,
                    .findings = std::move(history.findings),
                    .findings_outside = history.findings_outside,
                    .problems = unread_sources(look.report, node.hardware.probe)};
  merge_observations(look.report, result.findings);
  for (Finding& finding : result.findings) {
    finding.host = node.settings.node;
    finding.line = 0;  // it only gave the order
  }
  result.hosts = {{.name = node.settings.node, .problem = result.problems.empty() ? "" : result.problems[0]}};
  conclude(result);
  return result;
}

}  // namespace gpuwitness::scan
