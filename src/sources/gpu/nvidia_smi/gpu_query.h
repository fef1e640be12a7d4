#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "platform/os/subprocess.h"
#include "sources/gpu/nvidia_smi/smi_command.h"
#include "sources/gpu/nvidia_smi/smi_output.h"
#include "sources/gpu/options.h"

namespace gpuwitness::gpu {

// Asks nvidia-smi about the GPUs: all in one call while that works, and one by one while it does not, so that
// one dead card does not hide the others. Not thread-safe.
class GpuQuery {
 public:
  GpuQuery(const Options& options, os::Subprocess& subprocess) : options_(options), subprocess_(subprocess) {}

  // Fills `snapshot.gpus` and `snapshot.problem`; `snapshot.bus` helps to name GPUs that do not answer.
  void ask(const SmiCommand& smi, Snapshot& snapshot);

  // How long to wait for a call: the operator's timeout, or more on a node that has proved slow.
  Duration timeout() const { return std::clamp(patience_, options_.timeout, options_.timeout * kMaxReminderFactor); }
  bool offers(Field field) const;
  // Marks a call that must not be killed when its time is up, as it may be starting a GPU.
  os::Job spared_if_starting(os::Job job) const;
  // The driver is away, so the next call may have to start the GPUs.
  void expect_cold_start();
  void forget_backoff() {
    for (auto& [index, backoff] : hung_) backoff.next_try = {};
  }

 private:
  static constexpr int kMaxReminderFactor = 8;

  // Each call into a hung GPU logs more Xids, so retries grow rarer.
  struct Backoff {
    int failures = 0;
    Duration next_try{};
  };

  std::vector<std::string> fields() const;
  void note_end(const os::Job& job, const os::Output& output);
  bool discover_fields(const SmiCommand& smi);
  std::vector<os::Output> query(const SmiCommand& smi, const std::vector<std::optional<int>>& indexes,
                                std::vector<QueryOutput>& parsed);
  bool ask_all(const SmiCommand& smi, Snapshot& snapshot);
  std::optional<Unreachable> reason_not_to_ask(int index, Duration now);
  void ask_each(const SmiCommand& smi, int from, int to, Snapshot& snapshot);
  void ask_one_by_one(const SmiCommand& smi, Snapshot& snapshot);
  void take(QueryOutput output, Snapshot& snapshot);
  void name_unreachable(Snapshot& snapshot);

  const Options& options_;
  os::Subprocess& subprocess_;
  Duration patience_{};
  bool persistent_ = false;             // every GPU was last seen in persistence mode
  std::set<std::string> slow_targets_;  // their last call ran out of time
  bool timed_out_ = false;              // the call for all GPUs, in this round
  bool discovered_ = false;
  std::set<std::string> unknown_fields_;
  std::string driver_version_;
  int count_ = 0;
  std::map<int, Pci> addresses_;          // by index, as last seen
  std::map<int, Backoff> hung_;           // by index
  std::vector<Unreachable> unreachable_;  // in this round
};

}  // namespace gpuwitness::gpu
