#include <fcntl.h>
#include <sys/stat.h>

#include <mutex>

#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/setup.h"
#include "platform/archive/unpack.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "sources/gpu/sampler.h"
#include "sources/kernel_log/live/follower.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kMaxLinesPerFrame = 1000;

// An earlier recording is continued, and nothing else is written over.
Result<os::Fd> open_recording(const std::string& path) {
  if (path == "-") return os::Fd(::dup(STDOUT_FILENO));
  struct stat status{};
  const bool has_content = ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
  if (has_content) {
    const auto read = gpu::read_recording(path, [](const Frame&) { return true; });
    if (!read || read->cut_off || archive::is_packed(os::read_start(path, archive::kSignatureSize).value_or(""))) {
      return fail("{} is there already, and is no plain, whole recording to continue; choose another name",
                  sanitize(path));
    }
    os::log("continuing the recording in {}", sanitize(path));
  }
  os::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file) return os::system_failure("write", path);
  return file;
}

// The kernel's lines since the last frame. Thread-safe.
class KernelLines {
 public:
  void take(const kernel_log::LogUpdate& update) {
    const std::lock_guard lock(mutex_);
    for (const Fact& fact : update.facts) {
      if (const auto* blind = std::get_if<LogUnreadable>(&fact))
        os::log("recording without kernel lines: {}", blind->problem);
      const auto* event = std::get_if<KernelEvent>(&fact);
      if (event == nullptr || event->backlog || lines_.size() >= kMaxLinesPerFrame) continue;
      // The message above it gave this one its address.
      if (event->kind == Kind::kFellOffBus && event->pci && !first_pci(event->line)) {
        lines_.push_back("NVRM: The NVIDIA GPU " + event->pci->text());
      }
      lines_.push_back((event->injected ? "<12>" : "") + event->line);
    }
  }
  std::vector<std::string> drain() {
    const std::lock_guard lock(mutex_);
    return std::exchange(lines_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;
};

int record(const Arguments& arguments) {
  if (arguments.operands().empty())
    return report_error({"record needs the FILE to write, or - for standard output"}, kExitWrongCall);
  const std::string& path = arguments.operands()[0];
  const auto options = hardware_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  const auto file = open_recording(path);
  if (!file) return report_error(file.error(), kExitFailed);

  const os::Fd terminated = os::catch_termination();
  const os::Event failed;
  const os::Event first_written;
  std::optional<Error> error;
  uint64_t frames = 0;
  uint64_t answered = 0;
  std::string problem;
  KernelLines lines;
  {
    const kernel_log::Follower follower(kernel_log::make_source(arguments.text(opt::kKernelLog), {}),
                                        options->host_root,
                                        [&](const kernel_log::LogUpdate& update) { lines.take(update); });
    const gpu::Sampler sampler(*options, [&](Snapshot snapshot) {
      if (error) return;
      answered += !options->probe || snapshot.responded() ? 1 : 0;
      problem = snapshot.problem;
      Frame frame{std::move(snapshot)};
      frame.kernel_lines = lines.drain();
      if (!os::write_all(file->get(), to_json_text(frame) + "\n")) {
        error = os::system_failure("write", path).value();
        return failed.set();
      }
      ++frames;
      first_written.set();
    });
    const auto length = arguments.duration(opt::kFor);
    const Duration start = os::now().uptime;
    if (!length) os::log("recording every {}; stop with Ctrl-C", format_duration(options->interval));
    const auto left = [&] { return length ? start + *length - os::now().uptime : Duration(24h); };
    while (left() > 0ms && !os::wait_for_input({terminated.get(), failed.fd()}, left())) {
    }
    os::wait_for_input({terminated.get(), failed.fd(), first_written.fd()}, 24h);  // a slow node still gets one
  }
  if (error) return report_error(*error, kExitFailed);
  os::log("recorded {}", counted(frames, "snapshot"));
  return answered > 0 || frames == 0 ? 0
                                     : report_error({"no GPU answered in any of them: " + problem}, kExitCannotTell);
}

}  // namespace

Command record_command() {
  return {.name = "record",
          .summary = "Write a series of snapshots and kernel events as JSON Lines",
          .options = observing_options({&opt::kFor}),
          .operands = "FILE",
          .max_operands = 1,
          .run = record,
          .footer = "It runs until interrupted, or for --for. Play the file with gpuwitness run --replay FILE."};
}

}  // namespace gpuwitness::cli
