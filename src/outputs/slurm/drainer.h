#pragma once

#include <thread>

#include "outputs/common/subscription.h"
#include "outputs/slurm/drain.h"

namespace gpuwitness::slurm {

// Drains and resumes from the agent, on a thread of its own. While all is well and known to be, it asks Slurm nothing.
class Drainer {
 public:
  Drainer(const Options& options, Duration retry, const Tell& tell, outputs::Picture first);
  ~Drainer() { stop_.raise(); }

  void show(outputs::Picture picture) { latest_.put(std::move(picture)); }

 private:
  void run(Duration retry);

  Link link_;
  outputs::Latest latest_;
  os::Signal stop_;
  Drain drain_;
  std::jthread thread_;
};

}  // namespace gpuwitness::slurm
