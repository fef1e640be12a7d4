// `gpuwitness profile`: writes down what this node is. What the operator states always outranks what is observed.
#pragma once

#include <string>

#include "apps/tools/profile_file.h"
#include "sources/gpu/options.h"

namespace gpuwitness::tools {

// The operator's fields, completed by one observation unless the probe is off or none is missing. Blocks for that
// observation, and logs what it filled. `gpu_selector` is as for find_gpu(), and may be empty.
//
// Fails with kUnavailable if no GPU answers and no field was given. Any other error is a mistake in the call.
Result<ProfileFile> make_profile(const Profile& given, const std::string& gpu_selector, const gpu::Options& options);

// The GPU that the profile is about, among those that answered: the selected one, else the first of the model
// `device_name`, else the first if all are of one model.
Result<const GpuSnapshot*> choose_profiled_gpu(const Snapshot& snapshot, const std::string& gpu_selector,
                                               const std::string& device_name);

// Fills the fields that are still empty from `gpu`, one of `gpus`, and names them in `filled`.
void fill_profile(ProfileFile& profile, const GpuSnapshot& gpu, const std::vector<GpuSnapshot>& gpus);

}  // namespace gpuwitness::tools
