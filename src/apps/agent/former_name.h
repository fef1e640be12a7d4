#pragma once

#include <optional>
#include <string>

#include "outputs/common/view.h"

namespace gpuwitness::agent {

// Notes the node's name in the state folder, and gives the one that it had before, if any. `machine` tells a renamed
// machine from another that was cloned from its disk. It blocks on the disk, and a failure only loses the former name.
std::optional<outputs::FormerName> note_node_name(const std::string& state_dir, const std::string& name,
                                                  const std::string& machine, Time now);

}  // namespace gpuwitness::agent
