#include <algorithm>

#include "apps/agent/once.h"
#include "apps/tools/findings.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/scan_text.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "sources/kernel_log/saved/saved_logs.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kSkippedNamed = 5;

std::string time_in_words(const kernel_log::Prefix& prefix) {
  if (!prefix.date.empty()) return sanitize(prefix.date, 64);
  if (!prefix.uptime_us) return "";
  return fmt::format("{}.{:03} s after boot", *prefix.uptime_us / 1000000, *prefix.uptime_us / 1000 % 1000);
}

// Files and the sections of a bug report come in any order. Dates put that right. A finding without one, as from the
// installer's log, goes last.
void sort_by_date(std::vector<Finding>& findings, Time now) {
  std::ranges::stable_sort(findings, {}, [&](const Finding& finding) {
    return kernel_log::likely_time(finding.when, now).value_or(Time::max());
  });
}

ScanResult scan_saved(const std::vector<std::string>& paths, const catalog::Policy& policy) {
  const Time now = os::now().wall;
  tools::Findings findings(policy);
  ProgressBar bar;
  const auto on_event = [&](KernelEvent& event, const kernel_log::Place& place, const std::string& file) {
    const kernel_log::Prefix& prefix = place.prefix;
    if (!policy.overrides.empty()) {  // only repeat thresholds need the time
      const auto date = kernel_log::likely_time(prefix.date, now);
      event.at.uptime = date ? date->time_since_epoch() : Duration(prefix.uptime_us.value_or(0) / 1000);
    }
    Finding* finding = findings.add(event);
    if (finding == nullptr) return;
    finding->last_when = time_in_words(prefix);
    // A copy of a line with its date places a finding better than one without.
    const bool dates_it = !prefix.date.empty() && (finding->when.empty() || finding->when.ends_with(" after boot"));
    if (finding->line > 0 && !dates_it) return;
    finding->when = finding->last_when;
    finding->first_seen = kernel_log::exact_time(prefix.date);
    finding->file = sanitize(file);
    finding->line = place.line;
  };
  auto logs =
      kernel_log::read_saved_logs(paths, {on_event, [&](uint64_t done, uint64_t total) { bar.show(done, total); }});
  ScanResult result{.lines = logs.lines,
                    .findings = findings.all(),
                    .problems = std::move(logs.problems),
                    .skipped = std::move(logs.skipped)};
  sort_by_date(result.findings, now);
  for (Finding& finding : result.findings) {
    // The last line of a bug report need not be the latest.
    if (kernel_log::likely_time(finding.last_when, now) < kernel_log::likely_time(finding.when, now))
      finding.last_when.clear();
  }
  return result;
}

// What only observation shows, and why this machine could not be judged in full.
void add_observations(const Report& report, bool probed, ScanResult& result) {
  // The GPU has started since, or was only a display card, or the libraries fit by now.
  std::erase_if(result.findings, [&](const Finding& finding) {
    const bool is_open = std::ranges::any_of(
        report.incidents, [&](const Incident& one) { return one.kind == finding.kind && one.pci == finding.pci; });
    return (finding.kind == Kind::kInitFailed || finding.kind == Kind::kDriverMismatch) && !is_open;
  });
  for (Finding& finding : result.findings) {
    const auto gpu = std::ranges::find(report.gpus, finding.pci, &GpuReport::pci);
    if (gpu != report.gpus.end() && !gpu->uuid.empty()) finding.uuid = gpu->uuid;
  }
  for (const Incident& one : report.incidents) {
    if (one.kind == Kind::kBlind) {
      result.problems.push_back(fmt::format("{}\n  {}", one.evidence, one.remedy));
    } else if (one.lines.empty()) {
      result.findings.push_back(
          {.kind = one.kind,
           .pci = one.pci,
           .uuid = one.uuid,
           .count = 1,
           .action = one.action,
           .event_class = one.severity == Health::kUnhealthy ? EventClass::kFatal : EventClass::kWarning,
           .summary = one.summary,
           .remedy = one.remedy,
           .evidence = one.evidence,
           .first_seen = one.opened});
    }
  }
  const auto driver = std::ranges::find(report.sources, "nvidia_smi", &SourceReport::name);
  if (probed && driver != report.sources.end() && !driver->up && report.gpus.empty()) {
    result.problems.push_back(fmt::format(
        "no NVIDIA GPU found: {}\n  To judge the kernel log alone, add --no-hardware-probe.", driver->problem));
  }
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.health == Health::kUnknown && result.problems.empty()) {
      const bool down = driver != report.sources.end() && !driver->up;
      result.problems.push_back(gpu_name(gpu.index, gpu.pci) + " does not answer" +
                                (down ? ": " + driver->problem : ""));
    }
  }
}

ScanResult scan_machine(const std::string& kernel_log, const gpu::Options& hardware, const health::Settings& settings) {
  ScanResult result;
  tools::Findings findings(settings.policy);
  const auto on_event = [&](const KernelEvent& event) {
    Finding* finding = findings.add(event);
    if (finding == nullptr) return;
    finding->last_when = plain_time(event.at.wall);
    if (finding->first_seen) return;
    finding->first_seen = event.at.wall;
    finding->when = finding->last_when;
  };
  const agent::Look look = agent::look_once(kernel_log, hardware, settings, on_event);
  const Report& report = look.report;
  result.lines = look.lines;
  if (report.records_lost > 0)
    os::log("the kernel has overwritten the first {} of this boot", counted(report.records_lost, "record"));
  result.findings = findings.all();
  add_observations(report, hardware.probe, result);
  return result;
}

int scan(const Arguments& arguments) {
  const auto settings = health_settings(arguments);
  if (!settings) return report_error(settings.error(), kExitWrongCall);
  ScanResult result;
  if (arguments.operands().empty()) {
    const auto hardware = hardware_options(arguments);
    if (!hardware) return report_error(hardware.error(), kExitWrongCall);
    result = scan_machine(arguments.text(opt::kKernelLog), *hardware, *settings);
  } else {
    result = scan_saved(arguments.operands(), settings->policy);
  }
  result.verdict = tools::verdict_of(result.findings, result.problems.empty());

  for (size_t i = 0; i < std::min(result.skipped.size(), kSkippedNamed); ++i) os::log("skipped {}", result.skipped[i]);
  if (result.skipped.size() > kSkippedNamed)
    os::log("skipped {} more; --json lists them", result.skipped.size() - kSkippedNamed);
  for (const std::string& problem : result.problems) os::log("{}", problem);
  if (arguments.is_on(opt::kJson)) {
    print_json(result);
  } else {
    print(describe(result));
  }
  return exit_status(result.verdict);
}

}  // namespace

Command scan_command() {
  return {.name = "scan",
          .summary = "Judge saved kernel logs; with no path, this machine, once",
          .options = observing_options({&opt::kJson, &opt::kPolicy, &opt::kProfile}),
          .operands = "[PATH|-]...",
          .max_operands = SIZE_MAX,
          .run = scan,
          .footer =
              "A PATH is a file or folder, plain or packed (gzip, xz, zstd, bzip2, tar); - is standard input.\n"
              "Exit status: 0 healthy, 1 degraded, 2 unhealthy, 3 could not tell."};
}

}  // namespace gpuwitness::cli
