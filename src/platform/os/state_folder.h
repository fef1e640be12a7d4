#pragma once

#include <string>

#include "base/result.h"
#include "platform/os/fd.h"

namespace gpuwitness::os {

// Creates the folder if necessary, and locks it for as long as the result lives. It blocks for a few seconds if another
// process holds the lock. `who` is "agent" or "gateway", for the error message.
Result<Fd> lock_state_folder(const std::string& folder, std::string_view who);

// Renames a closed SQLite database to PATH.WHY-TIME, and returns a sentence for the operator, without its full stop.
Result<std::string> set_aside(const std::string& path, std::string_view why);

}  // namespace gpuwitness::os
