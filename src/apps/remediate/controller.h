#pragma once

#include <functional>
#include <set>

#include "apps/remediate/cluster.h"
#include "apps/remediate/decision.h"
#include "apps/remediate/node_clocks.h"
#include "apps/remediate/options.h"

namespace gpuwitness::remediate {

// The result of a round, for the controller's metrics.
struct Overview {
  struct NodeStep {
    std::string node;
    std::optional<Step> step;  // none: it is due, and waits for the budget, the breaker or --act
  };

  bool leading = false;
  bool breaker_open = false;
  std::vector<NodeStep> steps;
  std::string problem;  // the round's last error
};

// Takes failed nodes through cordon, drain, reboot and test, and back into service. decision.h chooses each move, and
// this class carries it out. It blocks while `cluster` does. Not thread-safe.
class Controller {
 public:
  using Clock = std::function<Time()>;

  // `options` and `cluster` must outlive it.
  Controller(const Options& options, Cluster& cluster, Clock clock)
      : options_(options), cluster_(cluster), clock_(std::move(clock)) {}

  // Reads all nodes anew, and moves each by at most one step.
  Overview run_round();

 private:
  // An Event, before it has a name.
  struct Announcement {
    std::string_view reason;
    std::string key;  // tells it from others of the same node and reason
    std::string message;
    bool warning = true;
  };

  enum class TaintChange : bool { kAdd, kRemove };

  Situation situation() const { return {options_, now_, breaker_open_}; }
  void update_breaker(const std::vector<Node>& nodes, const std::vector<TaintRule>& rules);
  void attend_to(Node& node, Overview& overview);
  void announce_doubts(const Node& node);
  Result<> begin_if_allowed(Node& node);
  Result<> advance(Node& node);

  void update_taints(const std::vector<Node>& nodes, const std::vector<TaintRule>& rules, Overview& overview);
  Result<> update_taints_of(const Node& node, const std::vector<TaintRule>& rules);
  Result<> change_taint(const Node& node, const TaintRule& rule, TaintChange change);

  Result<> log_plan(const Node& node);
  Result<> begin(Node& node);
  Result<> drain(Node& node);
  Result<> evict_all(const Node& node, const std::vector<Pod>& pods);
  Result<> reboot(Node& node);
  Result<> test(Node& node);
  Result<> park(Node& node, std::string_view why);
  Result<> return_to_service(Node& node);

  // Stores the new step on the Node, and announces it.
  Result<> enter(Node& node, Step step, std::string message);
  // Fails with ErrorCode::kConflict if someone else has changed the Node, or holds the Lease.
  Result<> write(Node& node);
  bool holds_lease() { return cluster_.hold_lease().value_or(false); }

  // Logs it and, unless this is a dry run, posts it as an Event. That happens once, however many rounds in a row repeat
  // it. An Event that cannot be posted is tried again at the next repeat.
  void announce(const Node& node, const Announcement& announcement);
  void announce_step(const Node& node);

  const Options& options_;
  Cluster& cluster_;
  Clock clock_;
  NodeClocks node_clocks_;
  std::set<std::string> not_begun_;  // the nodes whose cordon failed in the last round

  // Set anew in each round.
  Time now_{};
  bool breaker_open_ = false;
  std::ptrdiff_t budget_left_ = 0;

  std::vector<Overview::NodeStep> last_steps_;  // shown while the server is away, so that no alert resolves
  std::set<std::string> announced_;             // the names of this round's Events
  std::set<std::string> announced_last_round_;
};

}  // namespace gpuwitness::remediate
