#include <algorithm>
#include <map>

#include "apps/scan/scan.h"
#include "model/report.h"

namespace gpuwitness::scan {
namespace {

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

// `positions` are those of one host's findings.
std::vector<SubjectFindings> group_by_subject(const std::vector<Finding>& findings,
                                              const std::vector<size_t>& positions) {
  std::map<std::tuple<std::optional<Pci>, std::optional<int>, std::string>, SubjectFindings> by_card;
  for (const size_t position : positions) {
    const Finding& finding = findings[position];
    const auto address = finding.node_wide ? std::nullopt : finding.pci;
    SubjectFindings& subject = by_card
                                   .try_emplace({address, finding.index, address ? finding.uuid : ""},
                                                SubjectFindings{.cause = position, .remedy = position})
                                   .first->second;
    // A PCIe error does not say what its device is. A later Xid shows that it is a GPU.
    if (subject.name.empty() || names_a_gpu(finding.kind))
      subject.name =
          finding.index ? fmt::format("GPU {}", *finding.index) : subject_name(finding.kind, std::nullopt, address);
    add_to_subject(subject, findings, position);
  }
  std::vector<SubjectFindings> subjects;
  subjects.reserve(by_card.size());
  for (auto& [card, subject] : by_card) subjects.push_back(std::move(subject));
  return subjects;
}

// Sorts the worst health first. Among equals, what has a date comes first. Then a device's own fault comes before a
// node-wide demand, which only follows from one, and then the earlier cause comes first.
auto rank_of(const SubjectFindings& subject, const std::vector<Finding>& findings) {
  const Finding& cause = findings[subject.cause];
  return std::tuple(-static_cast<int>(health_of(cause.event_class)), !cause.first_seen, cause.node_wide, subject.cause);
}

Health verdict_of(const HostResult& host, const std::vector<Finding>& findings) {
  const Health found =
      host.subjects.empty() ? Health::kHealthy : health_of(findings[host.subjects[0].cause].event_class);
  return found == Health::kHealthy && !host.problem.empty() ? Health::kUnknown : found;
}

}  // namespace

void conclude(ScanResult& result) {
  const std::vector<Finding>& findings = result.findings;
  std::map<std::string_view, std::vector<size_t>> positions;
  for (size_t position = 0; position < findings.size(); ++position)
    positions[findings[position].host].push_back(position);
  for (HostResult& host : result.hosts) {
    host.subjects = group_by_subject(findings, positions[host.name]);
    std::ranges::sort(host.subjects, {}, [&](const SubjectFindings& subject) { return rank_of(subject, findings); });
    host.verdict = verdict_of(host, findings);
  }
  std::ranges::stable_sort(result.hosts, [&](const HostResult& a, const HostResult& b) {
    if (a.has_fault() && b.has_fault()) return rank_of(a.subjects[0], findings) < rank_of(b.subjects[0], findings);
    if (a.has_fault() || b.has_fault()) return a.has_fault();
    return a.verdict == Health::kUnknown && b.verdict != Health::kUnknown;
  });

  result.verdict = result.hosts.empty() ? Health::kUnknown : result.hosts[0].verdict;
  if (result.verdict == Health::kHealthy && !result.problems.empty()) result.verdict = Health::kUnknown;
  if (!result.hosts.empty() && result.hosts[0].has_fault())
    result.first_cause = findings[result.hosts[0].subjects[0].cause];
}

}  // namespace gpuwitness::scan
