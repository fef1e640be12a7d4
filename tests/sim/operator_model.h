// What holds and load tests may and must do to the report. It follows docs/on-call.md, and knows of one hold and one
// failed test at a time. Model judges the rest, in a report without them.
#pragma once

#include "model.h"

namespace gpuwitness::sim {

class OperatorModel {
 public:
  OperatorModel(const World& world, bool requires_test) : world_(world), requires_test_(requires_test) {}

  struct Said {
    std::optional<int> held_card;
    std::optional<Time> held_until;
    std::optional<int> failed_card;  // its incident must be open
    bool may_have_failed = false;    // one may be
  };
  Said said;

  void commit() { stored_ = said; }
  void restart() { said = stored_; }
  void lose_ledger() { stored_ = {}; }

  // The agent has taken a fact that is no kernel line.
  void note_time() {
    if (said.held_until && world_.now.wall >= *said.held_until) said.held_card = std::nullopt;
  }

  static Report without_holds_and_tests(Report report) {
    std::erase_if(report.incidents, [](const Incident& one) { return one.kind == Kind::kLoadTest; });
    for (GpuReport& gpu : report.gpus) {
      gpu.in_service = std::ranges::none_of(report.incidents, [&](const Incident& one) {
        return one.keeps_out_of_service && std::ranges::count(one.affected_gpus, gpu.pci) > 0;
      });
    }
    return report;
  }

  // `closed` are the incidents that have closed since the last call.
  void check(const Report& report, const std::vector<Incident>& closed) const {
    for (const GpuReport& gpu : report.gpus) {
      const bool has_fault = !gpu.kept_out_by.empty();
      if ((gpu.hold && !said.held_card) || (gpu.awaits_test && !requires_test_))
        throw Violation{kFalseWithdrawal, fmt::format("{} is held or waits for a test", gpu.pci.text())};
      if (gpu.in_service != (!has_fault && !gpu.hold && !gpu.awaits_test) ||
          (!has_fault && gpu.required_action != Action::kNone))
        throw Violation{kViewsDiffer, fmt::format("{} has the wrong standing", gpu.pci.text())};
      const bool is_just_repaired = std::ranges::any_of(closed, [&](const Incident& one) {
        const bool is_repair = one.closed_by == ClosedBy::kReboot || one.closed_by == ClosedBy::kReset;
        return is_repair && one.pci == gpu.pci && one.severity == Health::kUnhealthy && !one.drill;
      });
      if (requires_test_ && is_just_repaired && gpu.in_service)
        throw Violation{kFalseRecovery, fmt::format("{} is back without a test", gpu.pci.text())};
    }
    const bool shows_failure = std::ranges::count(report.incidents, Kind::kLoadTest, &Incident::kind) > 0;
    if (shows_failure && !said.may_have_failed) throw Violation{kFalseWithdrawal, "no test has failed"};
    if (!shows_failure && said.failed_card && std::ranges::count(world_.cards, *said.failed_card, &Card::id) > 0)
      throw Violation{kFalseRecovery, "a failed test is forgotten"};
  }

  void check_settled(const Report& report) const {
    if (!said.held_card) return;
    const auto gpu = std::ranges::find(report.gpus, Card{*said.held_card}.uuid(), &GpuReport::uuid);
    if (gpu != report.gpus.end() && !gpu->hold) throw Violation{kFalseRecovery, "a held card is not held"};
  }

 private:
  const World& world_;
  bool requires_test_;
  Said stored_;
};

}  // namespace gpuwitness::sim
