#pragma once

#include <string_view>

#include "model/event.h"
#include "sources/kernel_log/parser/patterns.h"

namespace gpuwitness::kernel_log {

// The lines of these Xids say themselves whether the error is fatal.
constexpr bool is_nvlink5_xid(int code) { return code >= 144 && code <= 150; }

// Fills `event` from a message that matches `pattern`: its kind, address, code, process, severity word and recovery
// action. Thread-safe.
void read_details(std::string_view message, const Pattern& pattern, KernelEvent& event);

}  // namespace gpuwitness::kernel_log
