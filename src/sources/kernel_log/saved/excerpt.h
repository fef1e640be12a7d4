#pragma once

#include <string>

#include "base/result.h"

namespace gpuwitness::kernel_log {

// The kernel's own lines around each event in a log. They are meant for a support ticket, so anything that could be
// a secret is left out. `source` is the value of --kernel-log. It blocks until the log is read. Thread-safe.
Result<std::string> excerpt(const std::string& source);

// `text` without what follows words such as password and token, and without the private parts of URLs.
std::string without_secrets(std::string text);

}  // namespace gpuwitness::kernel_log
