// What `profile` and `calibrate` share.
#pragma once

#include "cli/client.h"
#include "model/profile.h"
#include "sources/gpu/options.h"

namespace gpuwitness::cli {

OptionList profiling_options();

// The operator's fields, completed by one observation unless the probe is off.
Reply<Profile> make_profile(const Arguments& arguments, const gpu::Options& options);

// To --output, replacing the file in one step, or to standard output.
Result<> write_profile(const Arguments& arguments, const Profile& profile);

}  // namespace gpuwitness::cli
