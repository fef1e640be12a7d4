#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "base/time.h"
#include "platform/os/child.h"

namespace gpuwitness::os {

struct Job {
  std::string target;  // what it asks about; see Subprocess
  std::vector<std::string> argv;
  bool one_line = false;  // it prints without end, and its first line is enough
  Duration spared_for{};  // from its start. Until then it is only no longer waited for, as killing it could do harm
  bool logs_arguments = false;  // the debug log may show them, as they hold no secret
};

struct Output {
  enum class End : uint8_t {
    kExited,
    kTimedOut,
    kStillStuck,  // not started: the last child for this target has not ended
    kFailed,      // could not start, or printed too much; `err` says which
  };
  End end = End::kExited;
  int status = 0;
  std::string out;  // what arrived, even after a timeout
  std::string err;
  Duration took{};

  bool hung() const { return end == End::kTimedOut || end == End::kStillStuck; }
};

// Runs programs, and stops waiting for them at a deadline.
//
// A child that outlives SIGKILL is remembered, and no other starts for its target until it is gone, so a
// dead GPU costs one stuck process instead of one per interval.
//
// Not thread-safe. The destructor never waits.
class Subprocess {
 public:
  static constexpr size_t kMaxOutputBytes = 4 << 20;

  // Waiting also ends when `cancel_fd` becomes readable.
  explicit Subprocess(int cancel_fd = -1) : cancel_fd_(cancel_fd) {}
  ~Subprocess();

  // Runs the jobs side by side. A non-zero exit is no failure: nvidia-smi can fail for one GPU and print the rest.
  std::vector<Output> run_all(const std::vector<Job>& jobs, Duration timeout);
  Output run(const Job& job, Duration timeout) { return std::move(run_all({job}, timeout)[0]); }

  // Whether the last child for this target has yet to end, because it outlives SIGKILL or is spared.
  bool stuck(const std::string& target);
  bool is_spared(const std::string& target);
  void kill_spared();
  // The targets now mean other things. Stuck children are still reaped, and block none of them.
  void free_targets();

 private:
  struct Leftover {
    Child child;
    std::optional<Duration> spared_until;  // an uptime; absent once it has been killed
  };

  void reap();

  int cancel_fd_;
  std::map<std::string, Leftover> leftovers_;  // by target
};

}  // namespace gpuwitness::os
