#include "apps/remediate/decision.h"

namespace gpuwitness::remediate {
namespace {

constexpr Duration kAgentSilentAfter = 10min;

bool has_fault(const Node& node) { return node.agent.required_action != Action::kNone; }

bool is_repaired(const Node& node, Time now) {
  return node.agent.all_conditions_false && node.ready && has_recent_heartbeat(node, now);
}

// People overrule the controller: by excluding a node, by uncordoning it, or by labelling it for inspection.
std::optional<Decision> follow_operator(const Node& node, const Situation& situation) {
  const Step step = node.remediation->step;
  if (node.excluded) {
    if (step == Step::kRebooting) return Decision{Move::kReleaseExcluded, "it was excluded before its reboot ended"};
    return Decision{Move::kWait, "it is excluded"};
  }
  if (step == Step::kReleased) {
    if (is_repaired(node, situation.now)) return Decision{Move::kForgetReleased, "it is repaired"};
    return Decision{Move::kWait, "someone has taken it over, and it is not repaired yet"};
  }
  if (!node.unschedulable) return Decision{Move::kReleaseUncordoned, "someone uncordoned it"};
  if (!node.has_inspection_label) return std::nullopt;
  if (step != Step::kInspection) return Decision{Move::kParkLabelled, "someone labelled it for inspection"};
  if (node.remediation->drained) return Decision{Move::kWait, "it has the inspection label"};
  if (situation.breaker_open) return Decision{Move::kWait, "the breaker is open"};
  return Decision{Move::kDrain, "it must be empty for its inspection"};
}

// The faults that another reboot would not mend.
std::optional<Decision> check_for_inspection(const Node& node, Time now) {
  const Step step = node.remediation->step;
  if (node.agent.required_action == Action::kInspectHardware)
    return Decision{Move::kParkBrokenHardware, "its agent asks for an inspection"};
  const bool returned_too_often = node.returns.size() == kMaxReturnsPerDay && now - node.returns.front() < 24h;
  if (step == Step::kDraining && returned_too_often)
    return Decision{Move::kParkRepeatFailure, "it has been returned to service too often within a day"};
  const bool was_thought_repaired = step == Step::kTesting || step == Step::kInspection;
  if (was_thought_repaired && has_fault(node))
    return Decision{Move::kParkRepeatFailure, "it has a fault during its test, or after its inspection"};
  return std::nullopt;
}

// For a node whose agent shows neither a current fault nor a repair.
Decision wait_for_agent(const Node& node, Time now, Duration deadline) {
  if (now - node.remediation->step_began <= deadline) return {Move::kWait, "its agent shows neither fault nor repair"};
  return {Move::kGiveUp, "its agent has shown neither fault nor repair until the deadline"};
}

Decision continue_step(const Node& node, const Situation& situation) {
  switch (node.remediation->step) {
    case Step::kDraining:
      // Pods are evicted only for a fault that the agent still confirms.
      if (!has_fault(node) || !has_recent_heartbeat(node, situation.now))
        return wait_for_agent(node, situation.now, situation.options.drain_deadline);
      if (situation.breaker_open) return {Move::kWait, "the breaker is open"};
      return {Move::kDrain, "its agent confirms the fault"};
    case Step::kRebooting:
      return {Move::kReboot, "it is drained, and not repaired yet"};
    case Step::kTesting:
      return wait_for_agent(node, situation.now, situation.options.test_deadline);
    case Step::kStuck:
    case Step::kInspection:
    case Step::kReleased:
      break;
  }
  return {Move::kWait, "there is no evidence of a repair"};
}

}  // namespace

bool has_recent_heartbeat(const Node& node, Time now) {
  return node.agent.heartbeat && now - *node.agent.heartbeat < kAgentSilentAfter;
}

Decision decide_whether_due(const Node& node, const Situation& situation) {
  if (node.remediation_unreadable) return {Move::kWait, "its annotation cannot be read"};
  if (!has_fault(node)) return {Move::kWait, "no condition of an agent is True"};
  if (node.excluded) return {Move::kWait, "it is excluded"};
  if (!has_recent_heartbeat(node, situation.now)) return {Move::kWait, "its agent has stopped confirming the fault"};
  if (situation.now - node.agent.required_since < kSettlingIntervals * situation.options.interval)
    return {Move::kWait, "its fault is new, and may yet show on other nodes"};
  return {Move::kBegin, "its agent has shown a fault for long enough"};
}

// In order of precedence: what a person did, a repair, a fault that needs a person, and the step's own work.
Decision decide_next_move(const Node& node, const Situation& situation) {
  if (const auto decision = follow_operator(node, situation)) return *decision;
  if (is_repaired(node, situation.now)) return {Move::kTestAndReturn, "it is Ready, and its agent shows no fault"};
  if (const auto decision = check_for_inspection(node, situation.now)) return *decision;
  return continue_step(node, situation);
}

}  // namespace gpuwitness::remediate
