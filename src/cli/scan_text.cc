#include "cli/scan_text.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "cli/describe.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

struct Story {
  std::string subject;
  std::vector<const Finding*> findings;
  const Finding* cause = nullptr;   // the first of the worst class
  const Finding* remedy = nullptr;  // of those, the one that takes the most effort
};

std::vector<Story> stories_of(const std::vector<Finding>& findings) {
  std::vector<Story> stories;
  std::map<std::optional<Pci>, size_t> positions;
  for (const Finding& finding : findings) {
    const auto pci = finding.node_wide ? std::nullopt : finding.pci;
    const auto [position, is_new] = positions.try_emplace(pci, stories.size());
    if (is_new) stories.push_back({subject_name(finding.kind, std::nullopt, pci), {}, &finding, &finding});
    Story& story = stories[position->second];
    if (names_a_gpu(finding.kind)) story.subject = subject_name(finding.kind, std::nullopt, pci);
    story.findings.push_back(&finding);
    if (finding.event_class > story.cause->event_class) story.cause = story.remedy = &finding;
    if (finding.event_class == story.cause->event_class && finding.action > story.remedy->action)
      story.remedy = &finding;
  }
  // The findings are in the order in which they happened, and so are their addresses in memory.
  std::ranges::sort(stories, [](const Story& a, const Story& b) {
    const auto rank = [](const Story& story) {
      return std::pair(health_of(story.cause->event_class), !story.cause->node_wide);
    };
    return rank(a) != rank(b) ? rank(a) > rank(b) : a.cause < b.cause;
  });
  return stories;
}

std::string when(const Finding& finding) {
  return !finding.when.empty() ? finding.when : finding.line > 0 ? fmt::format("line {}", finding.line) : "now";
}

std::string remarks(const Finding& finding) {
  std::vector<std::string> parts;
  if (finding.count > 1) {
    const bool later = !finding.last_when.empty() && finding.last_when != finding.when;
    parts.push_back(fmt::format("{} lines{}", finding.count, later ? " until " + finding.last_when : ""));
  }
  if (finding.pid) parts.push_back(process_name(finding.process, finding.pid));
  if (finding.node_wide && finding.pci) parts.push_back("printed by " + finding.pci->text());
  if (finding.drill) parts.emplace_back("DRILL: written from user space");
  return parts.empty() ? "" : styled(" (" + join(parts, "; ") + ")", Style::kDim);
}

std::string describe(const Story& story) {
  const Health health = health_of(story.cause->event_class);
  std::string out = fmt::format("{}: {}", styled(capitalised(story.subject), Style::kBold), styled(health));
  if (!story.cause->uuid.empty() && !story.cause->node_wide) out += "  " + styled(story.cause->uuid, Style::kDim);
  Table table;
  for (const Finding* finding : story.findings) {
    table.add({when(*finding), styled(title(finding->kind, finding->code), health_of(finding->event_class)),
               finding->summary + remarks(*finding)});
  }
  out += "\n" + table.text("  ");
  const Finding& cause = *story.cause;
  const std::string place = cause.line > 0 ? fmt::format(" ({}:{})", cause.file, cause.line) : "";
  out += fmt::format("  Evidence{}: {}\n", place, cause.evidence);
  return out + fmt::format("  Do: {} [{}]\n", styled(story.remedy->remedy, Style::kBold), name(story.remedy->action));
}

}  // namespace

std::string describe(const ScanResult& result) {
  const std::vector<Story> stories = stories_of(result.findings);
  std::string out = fmt::format("{}: {} in {}\n", styled(result.verdict),
                                result.findings.empty() ? "no finding" : counted(result.findings.size(), "finding"),
                                counted(result.lines, "line"));
  if (result.verdict == Health::kUnknown) out += "Not everything could be read, so this is no proof of health.\n";
  if (result.verdict >= Health::kDegraded) {
    const Finding& cause = *stories[0].cause;
    out += fmt::format("First cause: {} on {}, {}: {}\n", title(cause.kind, cause.code), stories[0].subject,
                       when(cause), cause.summary);
  }
  for (const Story& story : stories) out += "\n" + describe(story);
  return out;
}

}  // namespace gpuwitness::cli
