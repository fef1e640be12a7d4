// Short lists of who uses a GPU, for a line of text.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/reading.h"
#include "model/workload.h"

namespace gpuwitness::tools {

// "python3 (pid 4711)"; empty if neither is known.
std::string process_name(const std::string& process, std::optional<int> pid);

// Both name the first few, and count the rest.
std::string process_list(const std::vector<Process>& processes);
std::string workload_list(const std::vector<Workload>& workloads);

}  // namespace gpuwitness::tools
