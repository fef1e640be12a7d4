#pragma once

#include <string_view>

#include "core/event.h"
#include "kernel/patterns.h"

namespace gpuwitness::kernel {

// Fills in what a message that matches `pattern` says: kind, address, code, process, severity word, recovery action.
void read_details(std::string_view message, const Pattern& pattern, KernelEvent& event);

}  // namespace gpuwitness::kernel
