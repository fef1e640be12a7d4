#pragma once

#include <string_view>

#include "model/event.h"
#include "sources/kernel_log/parser/patterns.h"

namespace gpuwitness::kernel_log {

// Fills in what a message that matches `pattern` says: kind, address, code, process, severity word, recovery action.
void read_details(std::string_view message, const Pattern& pattern, KernelEvent& event);

}  // namespace gpuwitness::kernel_log
