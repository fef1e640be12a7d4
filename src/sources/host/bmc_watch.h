// Asks the node's BMC through the host's ipmitool. Every command line that the program gives it is here, and only
// reads.
#pragma once

#include "model/bmc.h"
#include "model/fact_sink.h"
#include "platform/os/subprocess.h"
#include "platform/os/worker.h"
#include "sources/gpu/options.h"

namespace gpuwitness::host {

using CommandLine = std::vector<std::string>;

// Not thread-safe.
class BmcReader {
 public:
  explicit BmcReader(gpu::Options options, int cancel_fd = -1) : options_(std::move(options)), children_(cancel_fd) {}

  // Nothing unless the operator has named ipmitool, or this process can open the BMC's device. It blocks for up to
  // three calls of eight timeouts each.
  std::optional<BmcSnapshot> read();

 private:
  Result<std::string> ask(const CommandLine& program, std::string_view question);
  Result<> read_log(const CommandLine& program, BmcSnapshot& snapshot);

  gpu::Options options_;
  os::Subprocess children_;
  std::optional<std::string> log_version_;  // when the log was last read whole
  bool has_been_reachable_ = false;
};

// Reads the BMC every four intervals, on a thread of its own, since a BMC can take minutes. Only the destructor blocks.
class BmcWatch {
 public:
  // `sink` is called on the watch's thread.
  BmcWatch(const gpu::Options& options, const FactSink& sink);

 private:
  os::Worker worker_;
};

}  // namespace gpuwitness::host
