#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "base/time.h"
#include "platform/os/child.h"

namespace gpuwitness::os {

struct Job {
  std::string target;  // what the program asks about, such as one GPU; see Subprocess
  std::vector<std::string> argv;
  bool one_line = false;  // it prints without end, and its first line is enough
  // For a program that it could do harm to kill. If it times out sooner than this after its start, it is left running
  // until then.
  Duration spared_for{};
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

  // Runs the jobs side by side, blocking for up to `timeout`. A non-zero exit status is not a failure, because
  // nvidia-smi can fail for one GPU and print the rest.
  std::vector<Output> run_all(const std::vector<Job>& jobs, Duration timeout);
  Output run(const Job& job, Duration timeout) { return std::move(run_all({job}, timeout)[0]); }

  // Whether the last child for this target has yet to end, because it outlives SIGKILL or is spared.
  bool stuck(const std::string& target);
  // Whether that child is still within its Job::spared_for.
  bool is_spared(const std::string& target);
  void kill_spared();
  // Call it when the names of the targets have changed their meaning. Stuck children are still reaped, but do not
  // block new jobs.
  void free_targets();

 private:
  // A child that is not waited for, and has not ended.
  struct Leftover {
    Child child;
    std::optional<Duration> spared_until;  // an uptime; absent once it has been killed
  };

  struct Running;

  void reap();
  bool wait_for_any(const std::list<Running>& running, Duration timeout) const;
  void release(Running& running, Duration start, std::vector<int>& dying);

  int cancel_fd_;
  std::map<std::string, Leftover> leftovers_;  // by target
};

}  // namespace gpuwitness::os
