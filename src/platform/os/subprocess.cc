#include "platform/os/subprocess.h"

#include <poll.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/event.h"
#include "platform/os/log.h"

namespace gpuwitness::os {
namespace {

// nvidia-smi writes cell by cell. Letting output gather for this long saves hundreds of wake-ups per call.
constexpr Duration kGatherTime = 50ms;
// An ordinary process needs a moment to die of SIGKILL; only then is it called stuck.
constexpr Duration kTimeToDie = 100ms;
// When this much has arrived at once, the pipe may be about to fill, so it is read again at once.
constexpr size_t kFastOutputBytes = 32768;

std::string describe_end(const Output& output) {
  switch (output.end) {
    case Output::End::kExited:
      return fmt::format("exit status {} after {} ms", output.status, output.took.count());
    case Output::End::kTimedOut:
      return fmt::format("no answer after {} ms", output.took.count());
    case Output::End::kStillStuck:
      return "not started, as an earlier call is stuck";
    case Output::End::kFailed:
      break;
  }
  return sanitize(output.err);
}

void log_jobs(const std::vector<Job>& jobs, const std::vector<Output>& outputs) {
  constexpr size_t kMaxCommandBytes = 4096;
  if (!logs_debug()) return;
  for (size_t i = 0; i < jobs.size(); ++i) {
    const std::string command = jobs[i].logs_arguments ? join(jobs[i].argv, " ") : jobs[i].argv.front();
    log_debug("{}: {}", sanitize(command, kMaxCommandBytes), describe_end(outputs[i]));
  }
}

}  // namespace

// A job whose child is still being waited for.
struct Subprocess::Running {
  const Job& job;
  Output& output;
  Child child;
  std::optional<size_t> last_read_bytes;  // absent before the first collect()

  // Reads what the child has printed. Returns whether the output is complete.
  bool collect() {
    const size_t size_before = output.out.size() + output.err.size();
    const auto status = child.status();  // first, so that the pipes are read after its last write
    drain(child.out, output.out, kMaxOutputBytes);
    drain(child.err, output.err, kMaxOutputBytes);
    const size_t size = output.out.size() + output.err.size();
    last_read_bytes = size - size_before;
    if (size > kMaxOutputBytes) {
      output = {.end = Output::End::kFailed,
                .err = fmt::format("{} printed more than {} MiB", job.argv[0], kMaxOutputBytes >> 20)};
      return true;
    }
    output.status = status.value_or(0);
    const bool has_enough = job.one_line && output.out.find('\n') != std::string::npos;
    return status.has_value() || has_enough;
  }
};

Subprocess::~Subprocess() {
  for (auto& [target, leftover] : leftovers_) {
    if (leftover.spared_until) leftover.child.detach();
  }
}

void Subprocess::reap() {
  for (auto entry = leftovers_.begin(); entry != leftovers_.end();) {
    Leftover& leftover = entry->second;
    if (leftover.spared_until && now().uptime >= *leftover.spared_until) {
      leftover.spared_until.reset();
      leftover.child.kill();
      wait_for_input({leftover.child.ended.get()}, kTimeToDie);
    }
    const bool ended = leftover.child.status().has_value();
    entry = ended ? leftovers_.erase(entry) : std::next(entry);
  }
}

bool Subprocess::stuck(const std::string& target) {
  reap();
  return leftovers_.contains(target);
}

bool Subprocess::is_spared(const std::string& target) { return stuck(target) && leftovers_.at(target).spared_until; }

void Subprocess::kill_spared() {
  for (auto& [target, leftover] : leftovers_) {
    if (leftover.spared_until) leftover.spared_until = 0ms;
  }
  reap();
}

void Subprocess::free_targets() {
  for (auto& [target, leftover] : std::exchange(leftovers_, {}))
    leftovers_.emplace("former " + target, std::move(leftover));
}

// Waits until a child ends or it is time to read the pipes again. Returns false if the wait was cancelled.
bool Subprocess::wait_for_any(const std::list<Running>& running, Duration timeout) const {
  std::vector<pollfd> polled = {{cancel_fd_, POLLIN, 0}};
  for (const Running& entry : running) {
    polled.push_back({entry.child.ended.get(), POLLIN, 0});
    // A silent child, such as one that samples for seconds or hangs, costs no wake-up until it prints or ends.
    const bool is_silent = entry.last_read_bytes && *entry.last_read_bytes == 0;
    if (is_silent && entry.child.ended) {
      polled.insert(polled.end(), {{entry.child.out.get(), POLLIN, 0}, {entry.child.err.get(), POLLIN, 0}});
    } else {
      const bool prints_fast = entry.last_read_bytes.value_or(0) >= kFastOutputBytes;
      timeout = std::min(timeout, prints_fast ? 1ms : kGatherTime);
    }
  }
  ::poll(polled.data(), polled.size(), static_cast<int>(std::min<Duration>(timeout, 24h).count()));
  return polled[0].revents == 0;
}

// Stops waiting for a child, and kills it unless it is spared. If it was killed but has not ended yet, the descriptor
// that shows its end is added to `dying`.
void Subprocess::release(Running& running, Duration start, std::vector<int>& dying) {
  const Job& job = running.job;
  running.output.took = now().uptime - start;
  if (running.output.end == Output::End::kTimedOut && running.output.took < job.spared_for) {
    leftovers_.emplace(job.target, Leftover{std::move(running.child), start + job.spared_for});
    return;
  }
  running.child.kill();
  if (running.child.status()) return;
  dying.push_back(running.child.ended.get());
  leftovers_.emplace(job.target, Leftover{std::move(running.child)});
}

std::vector<Output> Subprocess::run_all(const std::vector<Job>& jobs, Duration timeout) {
  std::vector<Output> outputs(jobs.size());
  std::list<Running> running;
  const Duration start = now().uptime;
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (stuck(jobs[i].target)) {
      outputs[i].end = Output::End::kStillStuck;
    } else if (auto child = Child::start(jobs[i].argv)) {
      running.push_back({jobs[i], outputs[i], std::move(*child)});
    } else {
      outputs[i] = {.end = Output::End::kFailed, .err = child.error().message};
    }
  }

  std::vector<int> dying;
  while (!running.empty()) {
    const Duration left = std::max(start + timeout - now().uptime, 0ms);
    const bool cancelled = !wait_for_any(running, left);
    const bool give_up = cancelled || left == 0ms;
    running.remove_if([&](Running& entry) {
      const bool complete = entry.collect();
      if (!complete && !give_up) return false;
      if (!complete) entry.output.end = Output::End::kTimedOut;
      release(entry, start, dying);
      return true;
    });
  }
  const Duration deadline = now().uptime + kTimeToDie;
  for (const int fd : dying) wait_for_input({fd}, deadline - now().uptime);
  log_jobs(jobs, outputs);
  return outputs;
}

}  // namespace gpuwitness::os
