#pragma once

#include <functional>
#include <vector>

#include "model/facts.h"

namespace gpuwitness::agent {

// Requests that wait for the GPUs and the host to be observed anew. Not thread-safe.
class Triggers {
 public:
  void add(std::function<void()> answer, Duration now) { waiting_.push_back({std::move(answer), now}); }
  bool empty() const { return waiting_.empty(); }

  void see(const Fact& fact) {
    if (const auto* gpus = std::get_if<Snapshot>(&fact)) gpus_started_ = gpus->started;
    if (const auto* host = std::get_if<HostSnapshot>(&fact)) host_started_ = host->started;
  }

  // Call it once the report is published. One that has waited too long gets what is known.
  void answer_due(Duration now) {
    const bool crowded = waiting_.size() > kMaxWaiting;
    std::erase_if(waiting_, [&](const Waiting& one) {
      const bool due = crowded || std::min(gpus_started_, host_started_) >= one.since || now - one.since >= kMaxWait;
      if (due) one.answer();
      return due;
    });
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
