#include "apps/tools/record.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <utility>

#include "base/json.h"
#include "base/text.h"
#include "platform/archive/unpack.h"
#include "platform/os/clock.h"
#include "platform/os/event.h"
#include "platform/os/log.h"
#include "sources/gpu/recording.h"
#include "sources/gpu/sampler.h"
#include "sources/kernel_log/live/follower.h"

namespace gpuwitness::tools {
namespace {

constexpr size_t kMaxLinesPerFrame = 1000;

bool is_file_with_content(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0;
}

bool can_be_continued(const std::string& path) {
  const auto end = gpu::read_recording(path, [](const Frame&) { return true; });
  if (!end || end->cut_off) return false;
  return !archive::is_packed(os::read_start(path, archive::kSignatureSize).value_or(""));
}

Result<os::Fd> open_recording(const std::string& path) {
  if (path == "-") return os::Fd(::dup(STDOUT_FILENO));
  if (is_file_with_content(path)) {
    if (!can_be_continued(path)) {
      return fail("{} is there already, and is no plain, whole recording to continue; choose another name",
                  sanitize(path));
    }
    os::log("continuing the recording in {}", sanitize(path));
  }
  os::Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (!file) return os::system_failure("write", path);
  return file;
}

// The kernel's lines since the last frame. Thread-safe: the log's thread adds, and the sampler's drains.
class PendingLines {
 public:
  void add(const kernel_log::LogUpdate& update) {
    const std::lock_guard lock(mutex_);
    for (const Fact& fact : update.facts) {
      if (const auto* unreadable = std::get_if<LogUnreadable>(&fact))
        os::log("recording without kernel lines: {}", unreadable->problem);
      const auto* event = std::get_if<KernelEvent>(&fact);
      if (event == nullptr || event->backlog || lines_.size() >= kMaxLinesPerFrame) continue;
      std::ranges::move(lines_to_replay(*event), std::back_inserter(lines_));
    }
  }

  std::vector<std::string> drain() {
    const std::lock_guard lock(mutex_);
    return std::exchange(lines_, {});
  }

 private:
  std::mutex mutex_;
  std::vector<std::string> lines_;  // guarded by mutex_
};

// Appends frames to the file, and stops at the first failure. The sampler's thread calls write(). Any thread may wait
// for the descriptors; read result() only once the sampler is gone.
class FrameWriter {
 public:
  FrameWriter(os::Fd file, const RecordOptions& options) : file_(std::move(file)), options_(options) {}

  void write(const Frame& frame) {
    if (error_) return;
    if (!os::write_all(file_.get(), to_json_text(frame) + "\n")) {
      error_ = os::system_failure("write", options_.path).value();
      failed_.set();
      return;
    }
    ++summary_.frames;
    if (options_.hardware.probe && !frame.responded()) ++summary_.failed_frames;
    summary_.last_problem = frame.problem;
    has_written_.set();
  }

  int failed_fd() const { return failed_.fd(); }
  int has_written_fd() const { return has_written_.fd(); }

  Result<RecordSummary> result() const {
    if (error_) return tl::unexpected(*error_);
    return summary_;
  }

 private:
  os::Fd file_;
  const RecordOptions& options_;
  RecordSummary summary_;
  std::optional<Error> error_;
  os::Event failed_;
  os::Event has_written_;
};

void wait_for_the_end(std::optional<Duration> length, const os::Fd& terminated, const FrameWriter& writer) {
  const Duration start = os::now().uptime;
  while (true) {
    const Duration remaining = length ? start + *length - os::now().uptime : Duration(24h);
    if (remaining <= 0ms) break;
    if (os::wait_for_input({terminated.get(), writer.failed_fd()}, remaining)) return;
  }
  // A node that takes longer than `length` to answer still gets one frame.
  os::wait_for_input({terminated.get(), writer.failed_fd(), writer.has_written_fd()}, 24h);
}

}  // namespace

std::vector<std::string> lines_to_replay(const KernelEvent& event) {
  constexpr std::string_view kUserSpacePriority = "<12>";
  std::vector<std::string> lines;
  // The driver can spread this message over several lines, and only the first has the address.
  const bool address_is_on_earlier_line = event.kind == Kind::kFellOffBus && event.pci && !first_pci(event.line);
  if (address_is_on_earlier_line) lines.push_back("NVRM: The NVIDIA GPU " + event.pci->text());
  lines.push_back(event.injected ? std::string(kUserSpacePriority) + event.line : event.line);
  return lines;
}

Result<RecordSummary> record(const RecordOptions& options) {
  auto file = open_recording(options.path);
  if (!file) return propagate(file);
  const os::Fd terminated = os::catch_termination();
  FrameWriter writer(std::move(*file), options);
  PendingLines lines;
  {
    const kernel_log::Follower follower(kernel_log::make_source(options.kernel_log, {}), options.hardware.host_root,
                                        [&](const kernel_log::LogUpdate& update) { lines.add(update); });
    const gpu::Sampler sampler(options.hardware, [&](Snapshot snapshot) {
      Frame frame{std::move(snapshot)};
      frame.kernel_lines = lines.drain();
      writer.write(frame);
    });
    if (!options.length) os::log("recording every {}; stop with Ctrl-C", format_duration(options.hardware.interval));
    wait_for_the_end(options.length, terminated, writer);
  }
  return writer.result();
}

}  // namespace gpuwitness::tools
