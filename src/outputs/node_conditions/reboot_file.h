// The agent's part in a reboot that `remediate` asks of kured: the file that kured looks for.
#pragma once

#include <string>

#include "base/result.h"

namespace gpuwitness::node_conditions {

// Makes the file, or removes it if it is ours: the system's updates write the same one.
Result<> keep_reboot_file(const std::string& path, bool wanted);

}  // namespace gpuwitness::node_conditions
