#include "apps/tools/scan.h"

#include <algorithm>
#include <map>

#include "apps/agent/once.h"
#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "sources/kernel_log/saved/saved_logs.h"

namespace gpuwitness::tools {
namespace {

std::string time_as_logged(const kernel_log::Prefix& prefix) {
  if (!prefix.date.empty()) return sanitize(prefix.date, 64);
  if (!prefix.uptime_us) return "";
  return fmt::format("{}.{:03} s after boot", *prefix.uptime_us / 1000000, *prefix.uptime_us / 1000 % 1000);
}

// A time by which a policy's repeat thresholds can tell how far apart two lines are.
Duration time_for_thresholds(const kernel_log::Prefix& prefix, Time now) {
  const auto date = kernel_log::likely_time(prefix.date, now);
  return date ? date->time_since_epoch() : Duration(prefix.uptime_us.value_or(0) / 1000);
}

// A finding points at its first line. A bug report can hold that line twice, and then the copy with a date is better.
void note_place(Finding& finding, const kernel_log::Place& place, const std::string& file) {
  finding.last_when = time_as_logged(place.prefix);
  const bool has_date = !place.prefix.date.empty();
  const bool is_first_line = finding.line == 0;
  const bool is_first_with_date = has_date && !finding.has_date;
  if (!is_first_line && !is_first_with_date) return;
  finding.when = finding.last_when;
  finding.has_date = has_date;
  finding.first_seen = kernel_log::exact_time(place.prefix.date);
  finding.file = sanitize(file);
  finding.line = place.line;
}

// Files and the sections of a bug report come in any order, which dates put right. A finding without one, as from the
// installer's log, goes last.
void sort_by_date(std::vector<Finding>& findings, Time now) {
  std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
    return kernel_log::likely_time(finding.when, now).value_or(Time::max());
  });
  for (Finding& finding : findings) {
    const bool last_line_is_older =
        kernel_log::likely_time(finding.last_when, now) < kernel_log::likely_time(finding.when, now);
    if (last_line_is_older) finding.last_when.clear();
  }
}

// Observation can disprove these two kinds: the GPU has started since or was only a display card, or the libraries
// match the driver by now.
bool is_disproved_by(const Report& report, const Finding& finding) {
  if (finding.kind != Kind::kInitFailed && finding.kind != Kind::kDriverMismatch) return false;
  return std::ranges::none_of(report.incidents, [&](const Incident& incident) {
    return incident.kind == finding.kind && incident.pci == finding.pci;
  });
}

Finding finding_of(const Incident& incident) {
  return {.kind = incident.kind,
          .pci = incident.pci,
          .uuid = incident.uuid,
          .count = 1,
          .action = incident.action,
          .event_class = incident.severity == Health::kUnhealthy ? EventClass::kFatal : EventClass::kWarning,
          .summary = incident.summary,
          .remedy = incident.remedy,
          .evidence = incident.evidence,
          .first_seen = incident.opened};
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
    if (is_observed_fault) findings.push_back(finding_of(incident));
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

void add_to_subject(SubjectFindings& subject, const std::vector<Finding>& findings, size_t position) {
  const Finding& finding = findings[position];
  const EventClass worst_class = findings[subject.cause].event_class;
  subject.findings.push_back(position);
  if (finding.event_class > worst_class) {
    subject.cause = position;
    subject.remedy = position;
  } else if (finding.event_class == worst_class && finding.action > findings[subject.remedy].action) {
    subject.remedy = position;
  }
}

std::vector<SubjectFindings> group_by_subject(const std::vector<Finding>& findings) {
  std::map<std::optional<Pci>, SubjectFindings> by_address;
  for (size_t position = 0; position < findings.size(); ++position) {
    const Finding& finding = findings[position];
    const auto address = finding.node_wide ? std::nullopt : finding.pci;
    SubjectFindings& subject =
        by_address.try_emplace(address, SubjectFindings{.cause = position, .remedy = position}).first->second;
    // A PCIe error does not say what its device is. A later Xid shows that it is a GPU.
    if (subject.name.empty() || names_a_gpu(finding.kind))
      subject.name = subject_name(finding.kind, std::nullopt, address);
    add_to_subject(subject, findings, position);
  }
  std::vector<SubjectFindings> subjects;
  subjects.reserve(by_address.size());
  for (auto& [address, subject] : by_address) subjects.push_back(std::move(subject));
  return subjects;
}

// The worst health first. Among equals, a device's own fault comes before a node-wide demand, which only follows
// from one, and then the earlier cause comes first.
void sort_worst_first(std::vector<SubjectFindings>& subjects, const std::vector<Finding>& findings) {
  std::ranges::sort(subjects, [&](const SubjectFindings& a, const SubjectFindings& b) {
    const Finding& cause_a = findings[a.cause];
    const Finding& cause_b = findings[b.cause];
    const Health health_a = health_of(cause_a.event_class);
    const Health health_b = health_of(cause_b.event_class);
    if (health_a != health_b) return health_a > health_b;
    if (cause_a.node_wide != cause_b.node_wide) return cause_b.node_wide;
    return a.cause < b.cause;
  });
}

}  // namespace

void conclude(ScanResult& result) {
  result.verdict = result.problems.empty() ? Health::kHealthy : Health::kUnknown;
  result.subjects = group_by_subject(result.findings);
  sort_worst_first(result.subjects, result.findings);
  if (result.subjects.empty()) return;
  const Finding& worst = result.findings[result.subjects.front().cause];
  if (health_of(worst.event_class) == Health::kHealthy) return;
  result.verdict = health_of(worst.event_class);
  result.first_cause = worst;
}

ScanResult scan_saved_logs(const std::vector<std::string>& paths, const catalog::Policy& policy,
                           const ProgressSink& on_progress) {
  const Time now = os::now().wall;
  Findings findings(policy);
  const auto on_event = [&](KernelEvent& event, const kernel_log::Place& place, const std::string& file) {
    // Parsing every date is slow, and only a policy's repeat thresholds need it.
    if (!policy.overrides.empty()) event.at.uptime = time_for_thresholds(place.prefix, now);
    if (Finding* finding = findings.add(event)) note_place(*finding, place, file);
  };
  kernel_log::SavedLogs logs = kernel_log::read_saved_logs(paths, {on_event, on_progress});
  ScanResult result{.lines = logs.lines,
                    .findings = findings.all(),
                    .problems = std::move(logs.problems),
                    .skipped = std::move(logs.skipped)};
  sort_by_date(result.findings, now);
  conclude(result);
  return result;
}

ScanResult scan_machine(const NodeSetup& node) {
  Findings findings(node.settings.policy);
  const auto on_event = [&](const KernelEvent& event) {
    Finding* finding = findings.add(event);
    if (finding == nullptr) return;
    finding->last_when = plain_time(event.at.wall);
    if (finding->first_seen) return;
    finding->first_seen = event.at.wall;
    finding->when = finding->last_when;
    finding->has_date = true;
  };
  const agent::Look look = agent::look_once(node.kernel_log, node.hardware, node.settings, on_event);
  if (look.report.records_lost > 0)
    os::log("the kernel has overwritten the first {} of this boot", counted(look.report.records_lost, "record"));
  ScanResult result{
      .lines = look.lines, .findings = findings.all(), .problems = unread_sources(look.report, node.hardware.probe)};
  merge_observations(look.report, result.findings);
  conclude(result);
  return result;
}

}  // namespace gpuwitness::tools
