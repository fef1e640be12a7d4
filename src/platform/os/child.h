#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "platform/os/fd.h"

namespace gpuwitness::os {

// A running program in a process group of its own, with its output on two non-blocking pipes.
// Nothing here waits for it to end: a process blocked in a hung driver outlives SIGKILL. Not thread-safe.
class Child {
 public:
  enum class Streams : uint8_t {
    kPiped,                    // its own process group, no input, and pipes for its output
    kInherited,                // this process's group and streams
    kInheritedOutputToStderr,  // the same, but its standard output goes to our standard error
  };

  // Runs argv without a shell. It blocks until the program is loaded, so keep it off the health thread.
  static Result<Child> start(const std::vector<std::string>& argv, Streams streams = Streams::kPiped);

  Child(Child&& other) noexcept;
  Child& operator=(Child&&) = delete;
  ~Child() { kill(); }

  // Its exit status, or 128 plus the signal, once it has ended.
  std::optional<int> status();
  // Sends SIGKILL to its whole group and closes the pipes.
  void kill();
  void signal(int number) const;
  void signal_group(int number) const;
  // Lets it run on, even after this process has ended.
  void detach() { pid_ = -1; }

  Fd out;
  Fd err;
  Fd ended;  // readable once it has ended; absent before Linux 5.3

 private:
  Child() = default;

  pid_t pid_ = -1;
  std::optional<int> status_;
};

// Appends what a non-blocking pipe holds, up to about `limit` bytes in all, and closes the pipe at its end.
void drain(Fd& pipe, std::string& text, size_t limit);

}  // namespace gpuwitness::os
