#pragma once

#include <functional>
#include <vector>

#include "model/facts.h"

namespace gpuwitness::agent {

// gpud's trigger requests, each of which is answered once the GPUs and the host have been observed anew. Times are
// uptimes. Only the health thread may call it, and nothing here blocks.
class Triggers {
 public:
  void add(std::function<void()> answer, Duration now) { waiting_.push_back({std::move(answer), now}); }
  bool empty() const { return waiting_.empty(); }

  // Call it for every fact, so that it learns when the latest observations began.
  void note(const Fact& fact) {
    if (const auto* gpus = std::get_if<Snapshot>(&fact)) gpus_started_ = gpus->started;
    if (const auto* host = std::get_if<HostSnapshot>(&fact)) host_started_ = host->started;
  }

  // Call it once the report is published. A request that has waited too long, or among too many, gets what is known.
  void answer_due(Duration now) {
    const bool are_too_many = waiting_.size() > kMaxWaiting;
    const auto is_due = [&](const Waiting& request) {
      const bool is_observed = std::min(gpus_started_, host_started_) >= request.since;
      return is_observed || are_too_many || now - request.since >= kMaxWait;
    };
    for (const Waiting& request : waiting_) {
      if (is_due(request)) request.answer();
    }
    std::erase_if(waiting_, is_due);
  }

 private:
  static constexpr size_t kMaxWaiting = 32;
  static constexpr Duration kMaxWait = 20s;

  struct Waiting {
    std::function<void()> answer;
    Duration since;
  };

  std::vector<Waiting> waiting_;
  Duration gpus_started_{};
  Duration host_started_{};
};

}  // namespace gpuwitness::agent
