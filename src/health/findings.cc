#include "health/findings.h"

#include <algorithm>

namespace gpuwitness::health {
namespace {

// Past this, new codes and addresses are lumped together by kind.
constexpr size_t kMostFindings = 10000;

}  // namespace

Finding* Findings::add(const KernelEvent& event) {
  if (event.role != KernelEvent::Role::kFault) return nullptr;
  const catalog::Judgement judgement = catalog::judge(event, policy_, repeats_);
  EventKey key{event.kind, event.code, event.pci};
  if (findings_.size() >= kMostFindings && !positions_.contains(key)) key = {event.kind};
  const auto [position, is_new] = positions_.try_emplace(key, findings_.size());
  if (is_new) findings_.push_back({.kind = key.kind, .code = key.code, .pci = key.pci, .drill = true});
  Finding& finding = findings_[position->second];

  if (key.pci && !event.uuid.empty()) cards_[*key.pci] = event.uuid;
  if (key.pci && finding.uuid.empty() && cards_.contains(*key.pci)) finding.uuid = cards_[*key.pci];
  finding.count += event.times;
  finding.drill = finding.drill && event.injected;
  if (is_new || judgement > catalog::Judgement{finding.event_class, finding.action}) {
    finding.event_class = judgement.event_class;
    finding.action = judgement.action;
    finding.node_wide = event.demands_node_reboot();
    finding.summary = catalog::summary(event);
    finding.remedy = catalog::remedy(event.kind, judgement.action, names_a_gpu(event.kind));
    finding.evidence = event.line;
    finding.process = event.process;
    finding.pid = event.pid;
  }
  return &finding;
}

Health verdict_of(const std::vector<Finding>& findings, bool read_in_full) {
  Health verdict = read_in_full ? Health::kHealthy : Health::kUnknown;
  for (const Finding& finding : findings) verdict = std::max(verdict, health_of(finding.event_class));
  return verdict;
}

}  // namespace gpuwitness::health
