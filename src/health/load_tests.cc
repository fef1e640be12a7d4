#include "health/load_tests.h"

#include "base/text.h"
#include "catalog/slowness.h"
#include "health/condition.h"
#include "health/events/repair.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

constexpr const char* kCopies = "copies";  // the subject of a failure in a test that only copies

// A slot's memory.
struct RecentWork {
  int observations = 0;  // in a row, under load
};

bool was_a_repair(const OpenIncident& closed) {
  const bool kept_gpus_out = closed.severity == Health::kUnhealthy && !closed.drill && !closed.stops_node &&
                             closed.grounds == Grounds::kSufficient;
  // Such as a power brake, which ends without anyone touching the GPU.
  const bool has_passed_by = closed.closed_by == ClosedBy::kObserved && closed.action == Action::kInspectHardware;
  return kept_gpus_out && !has_passed_by && closed.closed_by != ClosedBy::kVerified;
}

// The GPU must have been faulty before the test began, and not since. Copies do not show that it can compute.
bool is_disproved_by_pass(const Context& context, const OpenIncident& incident, const LoadTest& test) {
  if (test.only_copied) return false;
  const Duration began = context.now.uptime - test.age;
  return incident.closing == Closing::kFatal && incident.action <= Action::kResetGpu && !incident.may_be_repaired() &&
         (incident.boot != context.state.boot || incident.quiet_since < began);
}

void apply_pass(Context& context, const Pci& pci, const LoadTest& test) {
  State& state = context.state;
  const Time began = context.now.wall - test.age;
  for (OpenIncident& incident : state.open) {
    if (incident.pci != pci || !is_disproved_by_pass(context, incident, test)) continue;
    note_repair(context, incident, ClosedBy::kVerified, context.now.uptime);
    context.changes.wants_observation = true;
  }
  close_incidents(context, ClosedBy::kVerified, [&](const OpenIncident& incident) {
    const bool was_tried_again = !test.only_copied || incident.subject == kCopies;
    return incident.kind == Kind::kLoadTest && incident.pci == pci && incident.last_seen <= began && was_tried_again;
  });
  const auto untested = state.untested.find(pci);
  if (untested != state.untested.end() && untested->second.since <= began) state.untested.erase(untested);
}

void apply_failure(Context& context, const LoadTest& test, const LoadTest::Failure& failure) {
  apply_verdict(context, {Kind::kLoadTest, failure.pci, test.only_copied ? kCopies : ""},
                Verdict::fault({.reason = "load_test",
                                .severity = Health::kUnhealthy,
                                .action = Action::kInspectHardware,
                                .evidence = sanitize(failure.why, 300)}));
}

}  // namespace

void note_untested(Context& context, const OpenIncident& closed, const std::vector<Pci>& gpus) {
  if (!was_a_repair(closed) || context.settings.replay) return;
  for (const Pci& pci : gpus) {
    Slot* slot = find_slot(context.state, pci);
    if (slot == nullptr || slot->passed_through) continue;
    context.state.untested[pci] = {context.now.wall, closed.id};
    slot->live.memory.get<RecentWork>() = {};
  }
}

void note_work(Context& context) {
  State& state = context.state;
  std::erase_if(state.untested, [&](const auto& entry) { return find_slot(state, entry.first) == nullptr; });
  if (context.settings.requires_test) return;
  for (Slot& slot : state.slots) {
    if (!state.untested.contains(slot.pci)) continue;
    int& observations = slot.live.memory.get<RecentWork>().observations;
    observations = catalog::is_working(slot.live.readings) ? count_in_a_row(context, observations) : 0;
    if (observations == kInARow) state.untested.erase(slot.pci);
  }
}

Result<CommandReply> apply_load_test(Context& context, const LoadTest& test) {
  if (test.age < 0ms || test.age > context.now.uptime) return fail("the test did not begin in this boot; run it again");
  std::vector<Pci> gpus = test.passed;
  std::ranges::transform(test.failed, std::back_inserter(gpus), &LoadTest::Failure::pci);
  for (const Pci& pci : gpus) {
    if (find_slot(context.state, pci) == nullptr) return fail("the agent knows no GPU at {}", pci.text());
  }
  const auto closed_before = std::ssize(context.changes.closed);
  for (const Pci& pci : test.passed) apply_pass(context, pci, test);
  for (const LoadTest::Failure& failure : test.failed) apply_failure(context, test, failure);

  CommandReply reply{{context.changes.closed.begin() + closed_before, context.changes.closed.end()}};
  for (const OpenIncident& incident : context.state.open) {
    const bool is_verified = incident.may_be_repaired() && incident.repair.by == ClosedBy::kVerified;
    if (std::ranges::count(gpus, incident.pci) == 0 || incident.drill) continue;
    if (incident.kind == Kind::kLoadTest && test.only_copied && incident.subject != kCopies)
      reply.warnings.push_back(title_on_subject(incident) + " stays open, as copies cannot show that it is repaired");
    if (is_verified || incident.kind == Kind::kLoadTest) {
      reply.incidents.push_back(published(incident, context.state, context.settings));
    } else if (incident.severity == Health::kUnhealthy && std::ranges::count(test.passed, incident.pci) > 0) {
      reply.warnings.push_back(fmt::format("{} stays open until {}", title_on_subject(incident),
                                           published(incident, context.state, context.settings).closes_when));
    }
  }
  return reply;
}

}  // namespace gpuwitness::health
