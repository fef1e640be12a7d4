#include "platform/os/subprocess.h"

#include <poll.h>

#include <algorithm>
#include <list>
#include <utility>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/event.h"
#include "platform/os/log.h"

namespace gpuwitness::os {
namespace {

// nvidia-smi writes cell by cell. Letting output gather for this long saves hundreds of wake-ups per call.
constexpr Duration kGather = 50ms;
// An ordinary process needs a moment to die of SIGKILL; only then is it called stuck.
constexpr Duration kTimeToDie = 100ms;

struct Running {
  const Job& job;
  Output& output;
  Child child;
};

// Takes the child's output, and tells whether there is no more to wait for.
bool collect(Running& running, bool& output_flows) {
  Output& output = running.output;
  const size_t had = output.out.size() + output.err.size();
  const auto status = running.child.status();  // first, so that the pipes are read after its last write
  drain(running.child.out, output.out, Subprocess::kMaxOutputBytes);
  drain(running.child.err, output.err, Subprocess::kMaxOutputBytes);
  const size_t has = output.out.size() + output.err.size();
  output_flows = output_flows || has - had >= 32768;
  if (has > Subprocess::kMaxOutputBytes) {
    output = {
        .end = Output::End::kFailed,
        .err = fmt::format("{} printed more than {} MiB", running.job.argv[0], Subprocess::kMaxOutputBytes >> 20)};
    return true;
  }
  output.status = status.value_or(0);
  return status || (running.job.one_line && output.out.find('\n') != std::string::npos);
}

// False if it was cancelled.
bool wait_for_any(const std::list<Running>& running, int cancel_fd, Duration timeout) {
  std::vector<pollfd> polled = {{cancel_fd, POLLIN, 0}};
  for (const Running& one : running) polled.push_back({one.child.ended.get(), POLLIN, 0});
  ::poll(polled.data(), polled.size(), static_cast<int>(timeout.count()));
  return polled[0].revents == 0;
}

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
  bool output_flows = false;
  while (!running.empty()) {
    const Duration left = std::max(start + timeout - now().uptime, 0ms);
    const bool go_on = wait_for_any(running, cancel_fd_, std::min(left, output_flows ? 1ms : kGather)) && left > 0ms;
    output_flows = false;
    running.remove_if([&](Running& one) {
      const bool done = collect(one, output_flows);
      if (!done && go_on) return false;
      if (!done) one.output.end = Output::End::kTimedOut;
      one.output.took = now().uptime - start;
      if (!done && one.output.took < one.job.spared_for) {
        leftovers_.emplace(one.job.target, Leftover{std::move(one.child), start + one.job.spared_for});
        return true;
      }
      one.child.kill();
      if (!one.child.status()) {
        dying.push_back(one.child.ended.get());
        leftovers_.emplace(one.job.target, Leftover{std::move(one.child)});
      }
      return true;
    });
  }
  const Duration given_up = now().uptime + kTimeToDie;
  for (const int fd : dying) wait_for_input({fd}, given_up - now().uptime);
  log_jobs(jobs, outputs);
  return outputs;
}

}  // namespace gpuwitness::os
