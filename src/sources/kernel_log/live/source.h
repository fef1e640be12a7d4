// The live kernel log: the device, a followed file or the journal.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/facts.h"
#include "model/log_position.h"
#include "sources/kernel_log/live/batch.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::kernel_log {

// Whether the lines that a source is reading are old or new.
enum class ReadPhase : uint8_t {
  kBacklogFromStart,  // old lines, without a stored position, so an earlier run may have seen them
  kBacklogResumed,    // old lines after the stored position, which no earlier run has seen
  kLive,              // lines that were written after the source first reached the end of the log
};

inline void mark_phase(KernelEvent& event, ReadPhase phase) {
  event.backlog = phase != ReadPhase::kLive;
  event.reread = phase == ReadPhase::kBacklogFromStart;
}

// One way to read the log. Not thread-safe. Any call may block on a slow file system.
class Source {
 public:
  // Returns whether to keep reading.
  using Deliver = std::function<bool(Batch)>;

  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  // Delivers what is new, and returns whether that reached the end of the log. After an error, call it again later.
  virtual Result<bool> read(const std::string& boot, const Deliver& deliver) = 0;
  // Readable when there may be new lines; negative if there is nothing to wait on.
  virtual int fd() const = 0;
  // How long to wait on fd() before reading anyway.
  virtual Duration poll_interval() const { return 1s; }
  virtual const LogPosition& position() const = 0;
  virtual uint64_t lines_read() const = 0;
  // Decides what the operator is told to do about an error.
  virtual LogUnreadable::Source type() const = 0;
};

// `name` is the value of --kernel-log. It gives null for "none", and opens nothing yet.
std::unique_ptr<Source> make_source(const std::string& name, const LogPosition& from);

std::unique_ptr<Source> make_kmsg_source(const std::string& path, const LogPosition& from);
std::unique_ptr<Source> make_file_source(const std::string& path, const LogPosition& from);
std::unique_ptr<Source> make_pipe_source(const std::string& path);
std::unique_ptr<Source> make_journal_source(const LogPosition& from);

// The part of `stored` that `source`, which is "kmsg" or "journal", can resume from. Both show the records of the
// running kernel, so after a change from one to the other the kernel's time still says what has been read.
LogPosition kernel_position(const std::string& source, const LogPosition& stored);

// Fails if the parser of a followed file or pipe has seen a fault in a line whose format it cannot trust.
Result<> check_lines_understood(const Parser& parser, const std::string& path);

// The time of a record that the kernel stamped `uptime_us`. The kernel's clock drifts from the wall
// clock, so only the backlog is dated this way; live records get the time of their arrival.
Moment moment_of(uint64_t uptime_us, Moment now);

}  // namespace gpuwitness::kernel_log
