// The agent's part in a reboot that `remediate` asks of kured: the file that kured looks for.
#pragma once

#include <string>

#include "base/result.h"

namespace gpuwitness::node_conditions {

// Makes the file if it is `wanted`. Otherwise it removes the file, but only if the agent wrote it: the system's package
// updates ask for their reboots through the same one.
Result<> keep_reboot_file(const std::string& path, bool wanted);

}  // namespace gpuwitness::node_conditions
