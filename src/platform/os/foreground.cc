#include "platform/os/foreground.h"

#include <sys/signalfd.h>

#include <csignal>

#include "platform/os/child.h"
#include "platform/os/clock.h"
#include "platform/os/event.h"

namespace gpuwitness::os {
namespace {

constexpr size_t kMaxCapturedBytes = 16 << 20;
constexpr size_t kCaptureStepBytes = 1 << 20;
constexpr Duration kTimeToEnd = 10s;

}  // namespace

Result<int> run_in_foreground(const std::vector<std::string>& argv, bool output_to_stderr, const Fd& terminated) {
  auto child =
      Child::start(argv, output_to_stderr ? Child::Streams::kInheritedOutputToStderr : Child::Streams::kInherited);
  if (!child) return propagate(child);
  while (true) {
    if (const auto status = child->status()) return *status;
    wait_for_input({child->ended.get(), terminated.get()}, child->ended ? 1min : 50ms);
    signalfd_siginfo caught{};
    // The terminal sends Ctrl-C to the child by itself.
    if (::read(terminated.get(), &caught, sizeof caught) > 0 && caught.ssi_code != SI_KERNEL) {
      child->signal(static_cast<int>(caught.ssi_signo));
    }
  }
}

Result<Captured> run_captured(const std::vector<std::string>& argv, const Fd& terminated, Duration deadline,
                              const std::function<void(std::string_view)>& on_output) {
  auto child = Child::start(argv);
  if (!child) return propagate(child);
  Captured captured;
  const auto take = [&](Fd& pipe, std::string& kept) {
    std::string text;
    drain(pipe, text, kCaptureStepBytes);
    on_output(text);
    kept += text;
    if (kept.size() <= kMaxCapturedBytes) return;
    kept.erase(kMaxCapturedBytes / 2, kMaxCapturedBytes / 4);
    captured.is_cut = true;
  };
  Duration due = now().uptime + deadline;
  while (true) {
    const std::optional<int> status = child->status();
    take(child->out, captured.out);
    take(child->err, captured.err);
    const bool is_ending = captured.end != Captured::End::kExited;
    if (status || (is_ending && now().uptime >= due)) {
      captured.status = status.value_or(128 + SIGKILL);
      return captured;
    }
    wait_for_input({child->out.get(), child->err.get(), child->ended.get(), terminated.get()}, 100ms);
    signalfd_siginfo caught{};
    const bool is_signalled = ::read(terminated.get(), &caught, sizeof caught) > 0;
    if (is_ending || (!is_signalled && now().uptime < due)) continue;
    captured.end = is_signalled ? Captured::End::kInterrupted : Captured::End::kTimedOut;
    child->signal_group(SIGTERM);
    due = now().uptime + kTimeToEnd;
  }
}

}  // namespace gpuwitness::os
