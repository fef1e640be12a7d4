#pragma once

#include <map>
#include <set>

#include "platform/os/subprocess.h"
#include "sources/gpu/nvidia_smi/query_fields.h"
#include "sources/gpu/nvidia_smi/smi_command.h"
#include "sources/gpu/nvidia_smi/smi_output.h"
#include "sources/gpu/options.h"

namespace gpuwitness::gpu {

// Runs nvidia-smi's main query. It asks about all GPUs in one call while that works, and about each in a call of its
// own while it does not, so that one dead GPU does not hide the others.
//
// Not thread-safe.
class GpuQuery {
 public:
  GpuQuery(const Options& options, os::Subprocess& subprocess) : options_(options), subprocess_(subprocess) {}

  // Fills `snapshot.gpus` and `snapshot.problem`; `snapshot.bus` helps to identify GPUs that do not answer.
  // Blocks for up to a few timeouts.
  void run(const SmiCommand& smi, Snapshot& snapshot);

  // How long to wait for a call: the operator's timeout, or more on a node that has proved slow.
  Duration timeout() const;
  // Whether this driver's main query has the reading.
  bool offers(Field field) const { return fields_.offers(field); }
  // Marks a call that must not be killed when its time is up, as it may be starting a GPU.
  os::Job spared_if_starting(os::Job job) const;
  // The driver is absent, so the next call may have to start the GPUs.
  void expect_cold_start();
  // Makes the next run() ask hung GPUs too.
  void forget_backoff();

 private:
  enum class GpuStartup : uint8_t {
    kByEachCall,  // without persistence mode, or not known: a call starts the GPUs that it opens, which is slow
    kPersistent,  // every GPU was last seen in persistence mode
  };

  // How the call for all GPUs ended. After any but kConclusive, each GPU is asked on its own.
  enum class JointCall : uint8_t {
    kConclusive,  // it listed GPUs, or failed in a way that concerns them all
    kSkipped,     // a GPU is known to hang, or the last such call is still stuck
    kTimedOut,
    kFailed,
  };

  // Each call into a hung GPU logs more Xids, so retries grow rarer.
  struct Backoff {
    int failures = 0;
    Duration next_try{};  // an uptime
  };

  // The state of one call of run().
  struct Round {
    const SmiCommand& smi;
    Snapshot& snapshot;
    std::vector<Unreachable> unreachable;
  };

  struct Response {
    os::Output output;
    QueryOutput parsed;
  };

  std::vector<os::Output> run_jobs(std::vector<os::Job> jobs);
  std::vector<Response> query(const SmiCommand& smi, const std::vector<std::optional<int>>& indexes);
  void store(QueryOutput parsed, Round& round);

  JointCall query_all(Round& round);

  void query_one_by_one(Round& round);
  int query_expected_gpus(Round& round);
  void query_indexes(int begin, int end, Round& round);
  std::optional<Unreachable> reason_to_skip(int index, Duration now);
  void store_single_response(int index, Response response, Round& round);
  void adapt_timeout(JointCall joint_call, const Round& round);

  void update_startup(const Round& round);
  std::optional<Pci> address_of(int index, const std::vector<Pci>& on_bus) const;
  void add_unreachable_gpus(Round& round) const;

  const Options& options_;
  os::Subprocess& subprocess_;
  QueryFields fields_;
  GpuStartup startup_ = GpuStartup::kByEachCall;
  Duration learnt_timeout_{};                // before timeout() limits it
  std::set<std::string> timed_out_targets_;  // their last call ran out of time
  int gpu_count_ = 0;                        // by the driver; 0 until it has said
  std::map<int, Pci> addresses_;             // by index, as last seen
  std::map<int, Backoff> hung_;              // by index
};

}  // namespace gpuwitness::gpu
