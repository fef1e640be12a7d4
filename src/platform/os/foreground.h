#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "platform/os/fd.h"

namespace gpuwitness::os {

// Runs the user's own command with this process's terminal and input, and blocks until it ends. Returns its exit
// status, or 128 plus the signal. `terminated` comes from catch_termination(), and its signals are passed on.
Result<int> run_in_foreground(const std::vector<std::string>& argv, bool output_to_stderr, const Fd& terminated);

struct Captured {
  enum class End : uint8_t { kExited, kTimedOut, kInterrupted };

  End end = End::kExited;
  int status = 0;
  std::string out;
  std::string err;
  bool is_cut = false;  // the middle of a stream that had more than 16 MiB is left out
};

// Runs it without input, keeps its output, and gives that to `on_output` as it comes. At the deadline or a signal, its
// whole process group gets SIGTERM, and ten seconds later SIGKILL.
Result<Captured> run_captured(const std::vector<std::string>& argv, const Fd& terminated, Duration deadline,
                              const std::function<void(std::string_view)>& on_output);

}  // namespace gpuwitness::os
