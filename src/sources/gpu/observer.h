#pragma once

#include <memory>
#include <vector>

#include "model/snapshot.h"
#include "sources/gpu/driver_files.h"
#include "sources/gpu/exemptions.h"
#include "sources/gpu/options.h"
#include "sources/gpu/probe.h"
#include "sources/gpu/static_layout.h"
#include "sources/gpu/sysfs.h"

namespace gpuwitness::gpu {

// Takes snapshots of the node's GPUs: what the PCI bus shows, what the probes read, and what the driver's files say
// about a GPU that no probe reached. It only ever reads, and needs no root.
//
// Not thread-safe.
class Observer {
 public:
  // Waiting for a child ends early when `cancel_fd` becomes readable.
  explicit Observer(Options options, int cancel_fd = -1);
  Observer(const Observer&) = delete;  // its parts refer to its options
  Observer& operator=(const Observer&) = delete;

  // Blocks for up to a few timeouts. A failure is part of the snapshot. `thorough` also reads what is otherwise read
  // only now and then.
  Snapshot observe(bool thorough = false);
  // For a command that observes only once. A node that may only be slow is retried with the longer timeouts that a
  // running agent would reach.
  Snapshot observe_patiently();
  // Makes the next snapshot ask hung GPUs too, as someone may have repaired them.
  void forget_backoff();

 private:
  Duration timeout() const;
  std::string device_root() const;
  void add_silent_gpus(Snapshot& snapshot);
  GpuSnapshot unlisted_gpu(const BusDevice& device, const Snapshot& snapshot) const;
  void fill_from_files(const BusDevice& device, GpuSnapshot& gpu);

  Options options_;
  std::vector<std::unique_ptr<GpuProbe>> probes_;
  std::string boot_;
  BusReader bus_;
  DriverFiles driver_files_;
  Exemptions exemptions_;
  StaticLayout static_layout_;
};

}  // namespace gpuwitness::gpu
