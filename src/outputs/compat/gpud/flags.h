// gpud's command line, translated into ours.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpuwitness::compat {

// Our name for one of gpud's aliases; any other word as it is.
std::string from_gpud_command(const std::string& command);
// Our name for a command of gpud that works differently here, and so is only suggested; any other word as it is.
std::string counterpart_of(const std::string& command);

// Replaces gpud's flags with ours, so that its users' scripts go on working. Flags without a counterpart are
// dropped, with one warning.
Result<std::vector<std::string>> from_gpud_flags(std::string_view command, const std::vector<std::string>& words);

}  // namespace gpuwitness::compat
