// What `profile` and `calibrate` share.
#pragma once

#include "apps/tools/profile_file.h"
#include "cli/command.h"
#include "sources/gpu/options.h"

namespace gpuwitness::cli {

OptionList profiling_options();

// The operator's fields, completed by one observation unless the probe is off.
OrExit<tools::ProfileFile> make_profile(const Arguments& arguments, const gpu::Options& options);

// The file that --output names; nothing for standard output.
std::optional<std::string> profile_path(const Arguments& arguments);

// To --output, replacing the file in one step, or to standard output.
Result<> write_profile(const Arguments& arguments, const tools::ProfileFile& profile);

}  // namespace gpuwitness::cli
