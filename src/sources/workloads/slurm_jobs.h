#pragma once

#include <string>

#include "model/snapshot.h"

namespace gpuwitness::workloads {

// Names the Slurm job of each process on a GPU, from its cgroup. It reads nothing that the job's user can forge.
// It reads files below /proc.
void name_jobs(Snapshot& snapshot, const std::string& host_root);

}  // namespace gpuwitness::workloads
