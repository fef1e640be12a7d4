#pragma once

#include <string_view>

#include "core/event.h"
#include "kernel/patterns.h"

namespace gpuwitness::kernel {

// Fills in what a matched line says beyond its kind: address, code, process, severity word, recovery action.
void read_details(std::string_view line, const Match& match, KernelEvent& event);

}  // namespace gpuwitness::kernel
