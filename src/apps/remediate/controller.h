#pragma once

#include <set>

#include "apps/remediate/lease.h"
#include "apps/remediate/node.h"

namespace gpuwitness::remediate {

struct Overview {
  bool leading = false;
  bool breaker_open = false;
  std::vector<std::pair<std::string, std::string>> steps;  // by node; "waiting" before the first
  std::string problem;
};

// Takes failed nodes through cordon, drain, reboot and test, and back. Not thread-safe.
class Controller {
 public:
  explicit Controller(const Options& options)
      : options_(options), api_(options.api), events_(options.api), lease_(options) {}
  ~Controller() { lease_.release(); }

  // Moves each node at most one step.
  Overview round();

 private:
  bool is_heard(const Node& node) const;
  bool is_due(const Node& node) const;
  void check_breaker(const std::vector<Node>& nodes);
  Result<> rehearse(const Node& node);
  Result<> begin(Node& node);
  Result<> advance(Node& node);
  Result<> drain(Node& node);
  Result<> reboot(Node& node);
  Result<> test(Node& node);
  Result<> give_back(Node& node);
  Result<> enter(Node& node, Step step, std::string why);
  Result<> write(Node& node);
  // Once per `news`: to the log, and unless this is a dry run as an Event of the node.
  void tell(const Node& node, std::string_view reason, const std::string& news, const std::string& message,
            bool warning);
  void tell_step(const Node& node);

  const Options& options_;
  kube_api::ApiClient api_;
  kube_api::ApiClient events_;
  Lease lease_;
  Time now_{};
  bool breaker_open_ = false;
  decltype(Overview::steps) steps_;  // they stand while the server is away, so that no alert resolves
  std::set<std::string> told_;
  std::set<std::string> told_before_;  // in the round before
};

}  // namespace gpuwitness::remediate
