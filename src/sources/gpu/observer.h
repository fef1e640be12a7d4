#pragma once

#include "model/snapshot.h"
#include "sources/gpu/driver_files.h"
#include "sources/gpu/exemptions.h"
#include "sources/gpu/nvidia_smi/gpu_query.h"
#include "sources/gpu/nvidia_smi/layout_reader.h"
#include "sources/gpu/nvidia_smi/slow_facts.h"
#include "sources/gpu/options.h"
#include "sources/gpu/sysfs.h"

namespace gpuwitness::gpu {

// Takes snapshots of the node. It only ever reads, and needs no root. Not thread-safe.
class Observer {
 public:
  // Waiting for a child ends early when `cancel_fd` becomes readable.
  explicit Observer(Options options, int cancel_fd = -1);

  // Blocks for up to a few timeouts. A failure is part of the snapshot. `thorough` also reads the facts that
  // are otherwise read rarely.
  Snapshot observe(bool thorough = false);
  // Someone may have mended the GPUs, so a hung one need not sit out its wait.
  void forget_backoff() { query_.forget_backoff(); }
  // For a single answer: gives a node that may only be slow the longer timeouts that the agent would reach.
  Snapshot observe_patiently();

 private:
  void add_silent_gpus(Snapshot& snapshot);

  Options options_;
  std::string jetson_;
  std::string boot_;
  os::Subprocess subprocess_;
  BusReader bus_;
  DriverFiles driver_files_;
  Exemptions exemptions_;
  GpuQuery query_;
  SlowFacts slow_facts_;
  LayoutReader layout_;
};

}  // namespace gpuwitness::gpu
