#pragma once

#include "core/snapshot.h"
#include "hardware/gpu_query.h"
#include "hardware/options.h"
#include "hardware/sysfs.h"

namespace gpuwitness::hardware {

// Takes snapshots of the node, and only ever reads. Not thread-safe.
class Observer {
 public:
  // Waiting for a child ends early when `cancel_fd` becomes readable.
  explicit Observer(Options options, int cancel_fd = -1);

  // Blocks for up to a few timeouts. A failure is part of the snapshot.
  Snapshot observe();

 private:
  Options options_;
  os::Subprocess subprocess_;
  BusReader bus_;
  GpuQuery query_;
};

}  // namespace gpuwitness::hardware
