#include "cli/scan_text.h"

#include "apps/tools/name_lists.h"
#include "base/text.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

using tools::Finding;

std::string time_or_line(const Finding& finding) {
  if (!finding.when.empty()) return finding.when;
  return finding.line > 0 ? fmt::format("line {}", finding.line) : "now";
}

std::string finding_remarks(const Finding& finding) {
  std::vector<std::string> parts;
  if (finding.count > 1) {
    const bool ended_later = !finding.last_when.empty() && finding.last_when != finding.when;
    parts.push_back(fmt::format("{} lines{}", finding.count, ended_later ? " until " + finding.last_when : ""));
  }
  if (finding.pid) parts.push_back(tools::process_name(finding.process, finding.pid));
  if (finding.node_wide && finding.pci) parts.push_back("printed by " + finding.pci->text());
  if (finding.drill) parts.emplace_back("DRILL: written from user space");
  return parts.empty() ? "" : styled(" (" + join(parts, "; ") + ")", Style::kDim);
}

std::string describe_subject(const tools::SubjectFindings& subject, const std::vector<Finding>& findings) {
  const Finding& cause = findings[subject.cause];
  std::string out =
      fmt::format("{}: {}", styled(capitalised(subject.name), Style::kBold), styled(health_of(cause.event_class)));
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
  return out + fmt::format("  Do: {} [{}]\n", styled(heaviest.remedy, Style::kBold), name(heaviest.action));
}

}  // namespace

std::string describe(const tools::ScanResult& result) {
  std::string out = fmt::format("{}: {} in {}\n", styled(result.verdict),
                                result.findings.empty() ? "no finding" : counted(result.findings.size(), "finding"),
                                counted(result.lines, "line"));
  if (result.verdict == Health::kUnknown) out += "Not everything could be read, so this is no proof of health.\n";
  if (result.first_cause) {
    const Finding& cause = *result.first_cause;
    out += fmt::format("First cause: {} on {}, {}: {}\n", title(cause.kind, cause.code), result.subjects.front().name,
                       time_or_line(cause), cause.summary);
  }
  for (const tools::SubjectFindings& subject : result.subjects)
    out += "\n" + describe_subject(subject, result.findings);
  return out;
}

}  // namespace gpuwitness::cli
