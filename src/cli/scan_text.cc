#include "cli/scan_text.h"

#include <algorithm>
#include <set>

#include "apps/tools/name_lists.h"
#include "base/text.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

using scan::Finding;

constexpr size_t kMaxHostsInFull = 5;
constexpr size_t kMaxHostsListed = 100;
constexpr size_t kMaxHintsListed = 10;

std::string time_or_line(const Finding& finding) {
  if (!finding.when.empty()) return finding.when;
  return finding.line > 0 ? fmt::format("line {}", finding.line) : "now";
}

std::string finding_remarks(const Finding& finding) {
  std::vector<std::string> parts;
  if (finding.count > 1) {
    const bool ended_later = !finding.last_when.empty() && finding.last_when != finding.when;
    parts.push_back(fmt::format("{} times{}", finding.count, ended_later ? " until " + finding.last_when : ""));
  } else if (finding.last_seen > finding.first_seen) {
    parts.push_back("until " + finding.last_when);
  }
  if (finding.pid) parts.push_back(tools::process_name(finding.process, finding.pid));
  if (finding.node_wide && finding.pci) parts.push_back("printed by " + finding.pci->text());
  if (finding.boot_followed) parts.emplace_back("a later boot followed");
  if (finding.drill) parts.emplace_back("DRILL: written from user space");
  return parts.empty() ? "" : styled(" (" + join(parts, "; ") + ")", Style::kDim);
}

std::string describe_subject(const scan::SubjectFindings& subject, const std::vector<Finding>& findings,
                             std::string_view host) {
  const Finding& cause = findings[subject.cause];
  const std::string heading = host.empty() ? capitalised(subject.name) : fmt::format("{}, {}", host, subject.name);
  std::string out = fmt::format("{}: {}", styled(heading, Style::kBold), styled(health_of(cause.event_class)));
  if (!cause.uuid.empty() && !cause.node_wide) out += "  " + styled(cause.uuid, Style::kDim);
  Table table;
  for (const size_t position : subject.findings) {
    const Finding& finding = findings[position];
    table.add({time_or_line(finding), styled(title(finding.kind, finding.code), health_of(finding.event_class)),
               finding.summary + finding_remarks(finding)});
  }
  out += "\n" + table.text("  ");
  const std::string place = cause.line > 0 ? fmt::format(" ({}:{})", cause.file, cause.line) : "";
  out += fmt::format("  Evidence{}: {}\n", place, cause.evidence);
  const Finding& heaviest = findings[subject.remedy];
  return out + fmt::format("  Do: {}\n", styled(heaviest.remedy, Style::kBold));
}

std::string host_name(const scan::HostResult& host) { return host.name.empty() ? "(unnamed)" : host.name; }

std::string describe_extent(const scan::ScanResult& result) {
  std::string out = fmt::format("{}: {} in {}", styled(result.verdict),
                                result.findings.empty() ? "no finding" : counted(result.findings.size(), "finding"),
                                counted(result.lines, "line"));
  if (result.hosts.size() > 1) out += " of " + counted(result.hosts.size(), "host");
  if (result.hosts.size() == 1 && result.hosts[0].names_itself) out += " of " + result.hosts[0].name;
  if (result.window.since) out += ", since " + plain_time(*result.window.since);
  if (result.window.until) out += ", until " + plain_time(*result.window.until);
  if (result.findings_outside > 0) out += fmt::format(" ({} at other times)", result.findings_outside);
  return out + "\n";
}

std::string describe_first_cause(const scan::ScanResult& result, const Finding& cause) {
  const scan::HostResult& host = result.hosts.front();
  const std::string place = (result.hosts.size() > 1 ? host_name(host) + ", " : "") + host.subjects.front().name;
  std::string out =
      fmt::format("First cause: {} on {}, {}: {}{}\n", title(cause.kind, cause.code), place, time_or_line(cause),
                  cause.summary, cause.boot_followed ? " (a later boot followed)" : "");
  const auto is_much_later = [&](const Finding& finding) {
    return cause.first_seen && health_of(finding.event_class) == result.verdict &&
           finding.last_seen > *cause.first_seen + 24h;
  };
  if (!result.window.since && std::ranges::any_of(result.findings, is_much_later))
    out += "The faults lie days apart. To ask about one job, give its start as --since.\n";
  return out;
}

// Events such as an application's Xid do not make a host unhealthy, but may still have killed the job.
std::string describe_healthy_hosts(const scan::ScanResult& result) {
  size_t healthy = 0;
  size_t eventful = 0;
  std::set<std::string> titles;
  for (const scan::HostResult& host : result.hosts) {
    if (host.verdict != Health::kHealthy) continue;
    ++healthy;
    if (!host.subjects.empty()) ++eventful;
    for (const scan::SubjectFindings& subject : host.subjects) {
      for (const size_t position : subject.findings)
        titles.insert(title(result.findings[position].kind, result.findings[position].code));
    }
  }
  if (healthy == 0) return "";
  if (eventful == 0) return counted(healthy, "healthy host") + "\n";
  return fmt::format("{}, {} with events that are no fault of the node ({}); --json lists them\n",
                     counted(healthy, "healthy host"), eventful, join({titles.begin(), titles.end()}, ", "));
}

std::string list_hosts(const scan::ScanResult& result) {
  Table table({"HOST", "HEALTH", "WHEN", "WHAT"});
  size_t unwell = 0;
  for (const scan::HostResult& host : result.hosts) {
    if (host.verdict == Health::kHealthy) break;
    ++unwell;
    if (unwell > kMaxHostsListed) continue;
    if (!host.has_fault()) {
      table.add({host_name(host), styled(host.verdict), "-", std::string(before(host.problem, "; "))});
      continue;
    }
    const Finding& cause = result.findings[host.subjects.front().cause];
    const std::string again =
        cause.last_seen > cause.first_seen.value_or(Time::max() - 1h) + 1h ? ", last " + cause.last_when : "";
    table.add({host_name(host), styled(host.verdict), time_or_line(cause),
               fmt::format("{} on {}{}{}", title(cause.kind, cause.code), host.subjects.front().name, again,
                           cause.boot_followed ? "; a later boot followed" : "")});
  }
  std::string out = unwell > 0 ? table.text() : "";
  if (unwell > kMaxHostsListed) out += fmt::format("and {} more; --json lists them\n", unwell - kMaxHostsListed);
  return out + describe_healthy_hosts(result);
}

std::string describe_hosts(const scan::ScanResult& result) {
  const bool is_fleet = result.hosts.size() > 1;
  std::string out = is_fleet ? "\n" + list_hosts(result) : "";
  size_t shown = 0;
  for (const scan::HostResult& host : result.hosts) {
    if (is_fleet && !host.has_fault()) break;
    if (shown == kMaxHostsInFull) return out + "\nFor the other hosts in full, scan their logs alone or add --json.\n";
    ++shown;
    for (const scan::SubjectFindings& subject : host.subjects)
      out += "\n" + describe_subject(subject, result.findings, is_fleet ? host_name(host) : "");
  }
  return out;
}

std::string describe_hints(const std::vector<scan::Hint>& hints) {
  if (hints.empty()) return "";
  Table table({"HOST", "RANK", "WHEN", "WHAT", "WHERE"});
  for (const scan::Hint& hint : std::span(hints).first(std::min(hints.size(), kMaxHintsListed))) {
    table.add({or_dash(hint.host), or_dash(hint.rank), or_dash(hint.when), hint.summary,
               hint.line > 0 ? fmt::format("{}:{}", hint.file, hint.line) : hint.file});
  }
  const size_t more = hints.size() - std::min(hints.size(), kMaxHintsListed);
  return "\nHints, which prove nothing by themselves:\n" + table.text("  ") +
         (more > 0 ? fmt::format("  and {} more; --json lists them\n", more) : "");
}

}  // namespace

std::string describe(const scan::ScanResult& result) {
  std::string out = describe_extent(result);
  if (result.verdict == Health::kUnknown) out += "The input is no proof of health; the warnings say why.\n";
  if (result.first_cause) out += describe_first_cause(result, *result.first_cause);
  out += describe_hosts(result) + describe_hints(result.hints);
  if (!result.assumptions.empty()) out += "\n";
  for (const std::string& assumption : result.assumptions) out += styled("Assumed: " + assumption, Style::kDim) + "\n";
  return out;
}

}  // namespace gpuwitness::cli
