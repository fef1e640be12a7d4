#include "apps/tools/findings.h"

#include <algorithm>

#include "catalog/wording.h"

namespace gpuwitness::tools {
namespace {

// Past this, new codes and addresses are lumped together by kind.
constexpr size_t kMaxFindings = 10000;

// Whether the event is worse than the finding so far: by its class, then by stating a cause, then by its action.
bool is_worse(const KernelEvent& event, catalog::Judgement judgement, const Finding& finding) {
  return std::tuple(judgement.event_class, event.symptom != Symptom::kNone, judgement.action) >
         std::tuple(finding.event_class, finding.symptom != Symptom::kNone, finding.action);
}

// These lines turn out to have been no fault: a driver that loads has got the cards that it needs, and an unbind that
// goes on was only waiting.
bool disproves(const KernelEvent& good_news, const Finding& finding) {
  if (good_news.role == KernelEvent::Role::kDriverLoaded)
    return finding.symptom == Symptom::kHeldByNouveau || finding.symptom == Symptom::kNeedsLegacyDriver;
  return good_news.symptom == Symptom::kUnbindWaits && finding.symptom == Symptom::kUnbindWaits &&
         finding.pci == good_news.pci;
}

}  // namespace

void Findings::remove_disproved(const KernelEvent& good_news) {
  if (good_news.injected) return;
  const size_t removed =
      std::erase_if(findings_, [&](const Finding& finding) { return disproves(good_news, finding); });
  if (removed == 0) return;
  positions_.clear();
  for (size_t i = 0; i < findings_.size(); ++i)
    positions_[{findings_[i].kind, findings_[i].code, findings_[i].pci}] = i;
}

Finding* Findings::add(const KernelEvent& event) {
  if (event.role != KernelEvent::Role::kFault) {
    remove_disproved(event);
    return nullptr;
  }
  if (event.only_if_gpu) return nullptr;  // nothing in the log says that its device is a GPU
  const catalog::Judgement judgement = catalog::judge(event, policy_, repeats_);
  EventKey key{event.kind, event.code, event.pci};
  if (findings_.size() >= kMaxFindings && !positions_.contains(key)) key = {event.kind};
  const auto [position, is_new] = positions_.try_emplace(key, findings_.size());
  if (is_new) findings_.push_back({.kind = key.kind, .code = key.code, .pci = key.pci, .drill = event.injected});
  Finding& finding = findings_[position->second];

  if (key.pci && !event.uuid.empty()) uuids_[*key.pci] = event.uuid;
  if (key.pci && finding.uuid.empty() && uuids_.contains(*key.pci)) finding.uuid = uuids_[*key.pci];
  finding.count += event.times;
  finding.drill = finding.drill && event.injected;
  if (is_new || is_worse(event, judgement, finding)) {
    finding.symptom = event.symptom;
    finding.event_class = judgement.event_class;
    finding.action = judgement.action;
    finding.node_wide = event.demands_node_reboot();
    catalog::Wording wording = catalog::word(event, judgement.action);
    finding.summary = std::move(wording.summary);
    finding.remedy = std::move(wording.remedy);
    finding.evidence = event.line;
    finding.process = event.process;
    finding.pid = event.pid;
  }
  return &finding;
}

}  // namespace gpuwitness::tools
