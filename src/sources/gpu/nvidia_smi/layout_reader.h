#pragma once

#include "model/snapshot.h"
#include "sources/gpu/nvidia_smi/smi_command.h"
#include "sources/gpu/options.h"

namespace gpuwitness::gpu {

// Reads the parts of each GPU's Layout that only nvidia-smi knows: MIG devices, and the wiring to other GPUs and to
// switches. The calls for the wiring open every GPU, so they are made once, and only while all GPUs answer together.
//
// Not thread-safe.
class LayoutReader {
 public:
  LayoutReader(const Options& options, os::Subprocess& subprocess) : options_(options), subprocess_(subprocess) {}

  // Adds to `snapshot` only what it reads now. Blocks for up to `timeout` for each call that is due.
  void add(const SmiCommand& smi, Duration timeout, bool thorough, Snapshot& snapshot);

 private:
  // The latest call for one kind of wiring. It is made again when the cards, the driver or the boot change. After an
  // incomplete answer it is also retried every so often.
  struct WiringCall {
    std::string gpus;  // their identities
    bool was_complete = false;
  };

  bool is_due(const WiringCall& last_call, const std::string& gpus) const;
  void add_mig_devices(const SmiCommand& smi, Duration timeout, bool thorough, Snapshot& snapshot);
  void add_wiring(const SmiCommand& smi, Duration timeout, Snapshot& snapshot);

  const Options& options_;
  os::Subprocess& subprocess_;
  int round_ = 0;            // counts the snapshots in which a GPU responded
  int mig_retry_round_ = 0;  // after a hang, GPUs are not asked one by one for MIG devices before this round
  std::string mig_gpus_;     // the identities of the GPUs that had MIG on in the last round
  WiringCall topology_call_;
  WiringCall switch_links_call_;
};

}  // namespace gpuwitness::gpu
