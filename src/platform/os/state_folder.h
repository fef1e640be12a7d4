#pragma once

#include <string>

#include "base/result.h"
#include "platform/os/fd.h"

namespace gpuwitness::os {

// Makes the folder if need be, and takes it for this process for as long as the result lives. `who` is "agent" or
// "gateway".
Result<Fd> lock_state_folder(const std::string& folder, std::string_view who);

// Renames a closed SQLite database to PATH.WHY-TIME, and says so in a sentence without its full stop.
Result<std::string> set_aside(const std::string& path, std::string_view why);

}  // namespace gpuwitness::os
