// Reads the lines of NVIDIA's Fabric Manager, from its own log or from syslog. Any thread may call these functions.
#pragma once

#include <string_view>
#include <vector>

#include "apps/scan/runs.h"

namespace gpuwitness::scan {

// Each line that matters has one of these; see Prefilter.
std::vector<std::string_view> fabric_manager_needles();

// Returns whether the line is the fabric manager's. `message` is what follows `prefix`.
bool read_fabric_manager_line(std::string_view message, const kernel_log::Prefix& prefix, uint64_t line,
                              RunCollector& runs);

}  // namespace gpuwitness::scan
