// Judges the node once, for the commands that need no running agent. Both calls block while they read the kernel log,
// and look_once() also while it asks the GPUs. They store nothing.
#pragma once

#include <functional>
#include <memory>

#include "health/engine.h"
#include "sources/gpu/options.h"

namespace gpuwitness::agent {

struct Look {
  Report report;
  Snapshot snapshot;   // the latest
  uint64_t lines = 0;  // of the kernel log
};

// What the agent would find if it started with no memory: the kernel log to its end, then an observation. Up to two
// more follow if that shows a condition which counts only when it lasts. `on_event`, if set, sees every kernel event
// of this boot.
Look look_once(const std::string& kernel_log, const gpu::Options& hardware, const health::Settings& settings,
               const std::function<void(const KernelEvent&)>& on_event, bool with_host = false);

// As look_once(), for a command that looks again later. One thread at a time may use it.
class Watch {
 public:
  Watch(const std::string& kernel_log, const gpu::Options& hardware, const health::Settings& settings,
        const std::function<void(const KernelEvent&)>& on_event = {});
  ~Watch();

  Look look(bool with_host = false);
  // Judges an observation that the caller has made, and reads on in the kernel log.
  void add(const Snapshot& snapshot);
  const std::vector<Incident>& closed() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// As look_once(), with an observation that has been made already.
Report judge_once(const std::string& kernel_log, const std::string& host_root, const health::Settings& settings,
                  const Snapshot& snapshot);

}  // namespace gpuwitness::agent
