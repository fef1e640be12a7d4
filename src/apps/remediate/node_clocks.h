// Agents date their conditions by their nodes' clocks. This finds out how wrong each clock is, from when its heartbeat
// is seen to change, and corrects the dates. Pure.
#pragma once

#include <map>

#include "apps/remediate/node.h"

namespace gpuwitness::remediate {

class NodeClocks {
 public:
  // Call it with each list of all nodes. It sets `agent.clock_behind`, and corrects the agent's times by that.
  void correct(std::vector<Node>& nodes, Time now);

 private:
  struct Clock {
    Time heartbeat{};  // as last read
    Duration behind{};
    std::optional<Time> fault_seen_at;  // by the controller's clock
  };

  std::map<std::string, Clock> clocks_;
  Time listed_at_{};
};

}  // namespace gpuwitness::remediate
