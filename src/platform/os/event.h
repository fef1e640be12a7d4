#pragma once

#include <initializer_list>

#include "base/time.h"
#include "platform/os/fd.h"

namespace gpuwitness::os {

// A flag that one thread sets, and that another can wait for together with its file descriptors. Thread-safe.
class Event {
 public:
  Event();
  void set() const;
  bool is_set() const;
  // Clears the flag, and returns whether it was set.
  bool consume() const;
  int fd() const { return fd_.get(); }

 private:
  Fd fd_;
};

// Blocks until one of `fds` can be read. Returns false at the timeout. Negative descriptors are ignored.
bool wait_for_input(std::initializer_list<int> fds, Duration timeout);

// Makes SIGINT and SIGTERM readable from the result instead of fatal. Call it before starting a thread.
Fd catch_termination();

// Ends the process with status 0 after `grace`, unless it ends by itself first. A thread that is stuck in a dead
// mount, driver or name server cannot be joined.
void exit_at_the_latest(Duration grace);

}  // namespace gpuwitness::os
