#pragma once

#include <functional>
#include <thread>

#include "platform/os/event.h"
#include "sources/gpu/sysfs.h"
#include "sources/host/mounts.h"
#include "sources/host/processes.h"

namespace gpuwitness::host {

// Takes snapshots of the node beside its GPUs. It only reads. Not thread-safe.
class HostObserver {
 public:
  explicit HostObserver(gpu::Options options, int cancel_fd = -1);

  // Blocks for up to two timeouts.
  HostSnapshot observe(bool thorough, const std::vector<int>& on_gpus = {});

 private:
  gpu::Options options_;
  std::optional<Machine> machine_;
  gpu::BusReader bus_;
  MountReader mounts_;
  ProcessReader processes_;
};

// Observes the host every four intervals on a thread of its own. Thread-safe.
class HostWatch {
 public:
  // `on_gpus` gives the ids of the processes that use a GPU.
  HostWatch(const gpu::Options& options, std::function<std::vector<int>()> on_gpus,
            std::function<void(HostSnapshot)> sink);
  ~HostWatch() { stop_.set(); }

  void observe_soon() { asked_.set(); }

 private:
  os::Event asked_;
  os::Event stop_;
  HostObserver observer_;
  std::jthread thread_;
};

}  // namespace gpuwitness::host
