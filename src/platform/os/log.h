#pragma once

#include <fmt/core.h>

#include "platform/os/files.h"

namespace gpuwitness::os {

// One message to standard error, in one write. Text from outside must be sanitized already.
template <class... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  write_all(STDERR_FILENO, "gpuwitness: " + fmt::format(format, std::forward<Args>(args)...) + "\n");
}

}  // namespace gpuwitness::os
