#pragma once

#include <functional>

#include "platform/os/worker.h"
#include "sources/gpu/sysfs.h"
#include "sources/host/mounts.h"
#include "sources/host/processes.h"

namespace gpuwitness::host {

// Takes snapshots of the node beside its GPUs. It only reads. Not thread-safe.
class HostObserver {
 public:
  explicit HostObserver(gpu::Options options, int cancel_fd = -1);

  // Blocks for up to two timeouts. `thorough` also looks through all processes, which is otherwise done only every few
  // calls. `gpu_pids` are the processes that use a GPU.
  HostSnapshot observe(bool thorough, const std::vector<int>& gpu_pids = {});

 private:
  gpu::Options options_;
  std::optional<Machine> machine_;
  gpu::BusReader bus_;
  MountReader mounts_;
  ProcessReader processes_;
};

// Observes the host every four intervals. Its thread is not the GPU sampler's, so that a hung mount does not delay the
// GPUs' readings, and a hung driver does not delay the search for processes that are stuck in it.
//
// Thread-safe. Only the destructor blocks: it cancels the current observation and waits for the thread.
class HostWatch {
 public:
  // `gpu_pids` gives the processes that use a GPU. Both functions are called on the watch's thread.
  HostWatch(gpu::Options options, std::function<std::vector<int>()> gpu_pids, std::function<void(HostSnapshot)> sink);

  // Asks for a thorough observation that starts after this call.
  void observe_soon() { worker_.wake(); }

 private:
  void run();

  const gpu::Options options_;
  const std::function<std::vector<int>()> gpu_pids_;
  const std::function<void(HostSnapshot)> sink_;
  os::Worker worker_;
};

}  // namespace gpuwitness::host
