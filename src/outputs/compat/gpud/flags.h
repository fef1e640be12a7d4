#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpuwitness::compat {

// Our name for one of gpud's aliases; any other word as it is.
std::string from_gpud_command(const std::string& command);
// The same for a command that works differently here, and so is only suggested.
std::string counterpart_of(const std::string& command);

// Puts our flags in the place of gpud's, so that its users' scripts go on working. Those without a counterpart are
// dropped, with one warning.
Result<std::vector<std::string>> from_gpud_flags(std::string_view command, const std::vector<std::string>& words);

}  // namespace gpuwitness::compat
