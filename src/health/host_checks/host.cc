#include "health/host_checks/host.h"

#include <algorithm>

#include "health/host_checks/host_view.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

// What becomes of an incident when its check gives no more rulings on its subject.
enum class IfSubjectIsGone : uint8_t {
  kStaysOpen,         // a port that is gone is not well
  kClosesAsObserved,  // a mount that is gone no longer hangs
  kClosesByOperator,  // the operator no longer requires that library
};

struct HostCheck {
  Check check;
  Rulings (*judge)(HostView&);
  IfSubjectIsGone if_subject_is_gone;
};

constexpr HostCheck kHostChecks[] = {
#define HOST_CHECK(enumerator, name, function, if_gone) {Check::enumerator, function, IfSubjectIsGone::if_gone},
#include "model/checks.inc"
#undef HOST_CHECK
};

// Ends the check's incidents and pending faults whose subject has no ruling.
void close_unlisted(Context& context, Check check, const std::vector<Ruling>& rulings, ClosedBy closed_by) {
  const auto is_unlisted = [&](const std::string& subject) {
    return std::ranges::none_of(rulings, [&](const Ruling& ruling) { return ruling.condition.subject == subject; });
  };
  close_incidents(context, closed_by, [&](const OpenIncident& incident) {
    return incident.check == check && is_unlisted(incident.subject);
  });
  std::erase_if(context.state.live.pending,
                [&](const auto& entry) { return entry.second.check == check && is_unlisted(entry.first.subject); });
}

void run_host_check(Context& context, const HostSnapshot& host, const BmcSnapshot* bmc, const HostCheck& row) {
  State::Live& live = context.state.live;
  live.supported.erase(row.check);
  HostView view(context, host, bmc, row.check);
  Rulings rulings = row.judge(view);
  if (!rulings) {
    std::erase_if(live.pending, [&](const auto& entry) { return entry.second.check == row.check; });
    return;
  }
  for (auto& [condition, verdict] : *rulings) {
    if (verdict.outcome != Verdict::Outcome::kNoEvidence) live.supported.insert(row.check);
    if (verdict.found) verdict.found->check = row.check;
    apply_verdict(context, condition, view.unless_accepted(condition, verdict));
  }
  if (row.if_subject_is_gone == IfSubjectIsGone::kClosesAsObserved)
    close_unlisted(context, row.check, *rulings, ClosedBy::kObserved);
  if (row.if_subject_is_gone == IfSubjectIsGone::kClosesByOperator)
    close_unlisted(context, row.check, *rulings, ClosedBy::kOperator);
}

CheckReport::State state_of_check(const State& state, const Settings& settings, Check check) {
  using enum CheckReport::State;
  if (settings.skipped.contains(check)) return kOff;
  if (std::ranges::count(state.open, check, &Incident::check) > 0) return kFailing;
  if (std::ranges::any_of(state.live.pending, [&](const auto& entry) { return entry.second.check == check; }))
    return kWaiting;
  return state.live.supported.contains(check) ? kPassing : kUnsupported;
}

}  // namespace

void apply_host_snapshot(Context& context, const HostSnapshot& host) {
  context.extra_observation = host.extra;
  context.state.live.host = std::make_shared<const HostSnapshot>(host);
  for (const HostCheck& row : kHostChecks) {
    if (context.settings.skipped.contains(row.check)) {
      close_unlisted(context, row.check, {}, ClosedBy::kOperator);
    } else if (row.check != Check::kBmc) {
      run_host_check(context, host, nullptr, row);
    }
  }
}

void apply_bmc_snapshot(Context& context, const BmcSnapshot& bmc) {
  if (context.settings.skipped.contains(Check::kBmc)) return;
  context.state.live.source_problems["bmc"] = bmc.problem;
  run_host_check(context, HostSnapshot(), &bmc, *std::ranges::find(kHostChecks, Check::kBmc, &HostCheck::check));
  if (!bmc.problem.empty()) context.state.live.supported.erase(Check::kBmc);
}

void accept_host_fault(State& state, const Incident& incident) {
  if (!incident.check) return;
  // PCIe errors are counted for a bridge, which the subject names, and their incident has the address of a GPU.
  const std::optional<Pci> pci = *incident.check == Check::kPcie ? std::nullopt : incident.pci;
  accept_subject(state.host, *incident.check, pci, incident.subject, incident.reason);
}

std::vector<CheckReport> report_checks(const State& state, const Settings& settings) {
  std::vector<CheckReport> checks;
  if (!state.live.host) return checks;
  for (const HostCheck& row : kHostChecks) checks.push_back({row.check, state_of_check(state, settings, row.check)});
  return checks;
}

}  // namespace gpuwitness::health
