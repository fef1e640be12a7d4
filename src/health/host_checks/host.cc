#include "health/host_checks/host.h"

#include <algorithm>

#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {
namespace {

struct Rule {
  Check check;
  Rulings (*judge)(HostView&);
  bool ends_with_subject = false;  // a mount that is gone no longer hangs; a port that is gone is not well
};

constexpr Rule kRules[] = {
    {Check::kSwitches, judge_switches},
    {Check::kFabricManager, judge_fabric_manager},
    {Check::kPcie, judge_pcie_errors},
    {Check::kInfiniband, judge_ports},
    {Check::kPeermem, judge_parts},
    {Check::kCpu, judge_cpu},
    {Check::kMemory, judge_memory},
    {Check::kDisks, judge_disks, true},
    {Check::kMounts, judge_mounts, true},
    {Check::kOpenFiles, judge_open_files},
    {Check::kStuckProcesses, judge_stuck_processes},
    {Check::kModules, judge_parts, true},
    {Check::kLibraries, judge_parts, true},
    {Check::kSockets, judge_parts},
};
static_assert(std::size(kRules) == names_of(Check{}).size());

void close_others(Context& context, Check check, const std::vector<Ruling>& kept, ClosedBy by) {
  const auto is_other = [&](const std::optional<Check>& its, const std::string& subject) {
    return its == check && std::ranges::count(kept, subject, &Ruling::subject) == 0;
  };
  close_incidents(context, [&](const OpenIncident& one) {
    return is_other(one.check, one.subject) ? std::optional(by) : std::nullopt;
  });
  std::erase_if(context.state.live.streaks,
                [&](const auto& entry) { return is_other(entry.second.check, entry.first.second); });
}

}  // namespace

void take_host(Context& context, const HostSnapshot& host) {
  State& state = context.state;
  context.extra_observation = host.extra;
  state.live.host = std::make_shared<const HostSnapshot>(host);
  state.live.supported.clear();
  for (const Rule& rule : kRules) {
    if (context.settings.skipped.contains(rule.check)) {
      close_others(context, rule.check, {}, ClosedBy::kOperator);
      continue;
    }
    HostView view{state, context.settings, host, rule.check, context.now};
    Rulings rulings = rule.judge(view);
    if (!rulings) {
      std::erase_if(state.live.streaks, [&](const auto& entry) { return entry.second.check == rule.check; });
      continue;
    }
    for (Ruling& ruling : *rulings) {
      if (ruling.verdict.outcome != Verdict::Outcome::kNoEvidence) state.live.supported.insert(rule.check);
      ruling.verdict.found.check = rule.check;
      apply_verdict(context, ruling.kind, ruling.pci, ruling.subject, ruling.verdict);
    }
    const bool by_setting = rule.judge == judge_parts;
    if (rule.ends_with_subject)
      close_others(context, rule.check, *rulings, by_setting ? ClosedBy::kOperator : ClosedBy::kObserved);
  }
}

void accept_host(State& state, const Incident& incident) {
  if (!incident.check) return;
  const std::string key =
      memory_key(*incident.check, *incident.check == Check::kPcie ? std::nullopt : incident.pci, incident.subject);
  state.host.expected.erase(key);
  std::erase_if(state.host.risen_at, [&](const auto& entry) { return entry.first.starts_with(key + "/"); });
}

std::vector<CheckReport> report_checks(const State& state, const Settings& settings) {
  std::vector<CheckReport> checks;
  if (!state.live.host) return checks;
  for (const Rule& rule : kRules) {
    using enum CheckReport::State;
    const bool failing = std::ranges::count(state.open, rule.check, &Incident::check) > 0;
    const bool waiting =
        std::ranges::any_of(state.live.streaks, [&](const auto& entry) { return entry.second.check == rule.check; });
    checks.push_back({rule.check, settings.skipped.contains(rule.check)       ? kOff
                                  : failing                                   ? kFailing
                                  : waiting                                   ? kWaiting
                                  : state.live.supported.contains(rule.check) ? kPassing
                                                                              : kUnsupported});
  }
  return checks;
}

}  // namespace gpuwitness::health
