#include "apps/remediate/node_clocks.h"

namespace gpuwitness::remediate {
namespace {

constexpr Duration kClockTolerance = 30s;

}  // namespace

void NodeClocks::correct(std::vector<Node>& nodes, Time now) {
  std::map<std::string, Clock> clocks;
  for (Node& node : nodes) {
    AgentStatus& agent = node.agent;
    if (!agent.heartbeat) continue;
    const Time heartbeat = *agent.heartbeat;
    const auto known = clocks_.find(node.name);
    Duration behind = known == clocks_.end() ? 0ms : known->second.behind;
    // A new heartbeat was written between the previous list and this one.
    if (known != clocks_.end() && heartbeat > known->second.heartbeat) {
      const bool fits = heartbeat >= listed_at_ - kClockTolerance && heartbeat <= now + kClockTolerance;
      behind = fits ? 0ms : now - heartbeat;
    }
    agent.clock_behind = behind;
    agent.heartbeat = heartbeat + behind;
    agent.required_since += behind;
    Clock& clock = clocks[node.name] = {heartbeat, behind};
    if (agent.required_action == Action::kNone) continue;
    clock.fault_seen_at = known == clocks_.end() ? now : known->second.fault_seen_at.value_or(now);
    // A clock that was ahead when the fault began may have been set right since.
    if (agent.required_since > *agent.heartbeat) agent.required_since = *clock.fault_seen_at;
  }
  clocks_ = std::move(clocks);
  listed_at_ = now;
}

}  // namespace gpuwitness::remediate
