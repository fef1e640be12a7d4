#pragma once

#include <string>

#include "core/snapshot.h"

namespace gpuwitness::slurm {

// Names the Slurm job of each process on a GPU, from its cgroup. It reads nothing that the job's user can forge.
void name_jobs(Snapshot& snapshot, const std::string& host_root);

}  // namespace gpuwitness::slurm
