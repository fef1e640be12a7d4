#pragma once

#include <functional>
#include <thread>

#include "hardware/host/mounts.h"
#include "hardware/host/processes.h"
#include "hardware/sysfs.h"
#include "os/signal.h"

namespace gpuwitness::hardware {

// Takes snapshots of the node beside its GPUs. It only reads. Not thread-safe.
class HostObserver {
 public:
  explicit HostObserver(Options options, int cancel_fd = -1);

  // Blocks for up to two timeouts.
  HostSnapshot observe(bool thorough, const std::vector<int>& on_gpus = {});

 private:
  Options options_;
  std::optional<Machine> machine_;
  BusReader bus_;
  MountReader mounts_;
  ProcessReader processes_;
};

// Observes the host every four intervals on a thread of its own. Thread-safe.
class HostWatch {
 public:
  // `on_gpus` gives the ids of the processes that use a GPU.
  HostWatch(const Options& options, std::function<std::vector<int>()> on_gpus, std::function<void(HostSnapshot)> sink);
  ~HostWatch() { stop_.raise(); }

  void observe_soon() { asked_.raise(); }

 private:
  os::Signal asked_;
  os::Signal stop_;
  HostObserver observer_;
  std::jthread thread_;
};

}  // namespace gpuwitness::hardware
