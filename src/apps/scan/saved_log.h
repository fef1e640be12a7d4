// What is kept of a saved log once it has been read. Plain values.
//
// The terms:
//   log    The lines of one host in one file, or in one section of a bug report.
//   boot   The part of a log that is from one boot.
//   run    The lines of one boot that have the same kind, code and address, and lie on the same side of --since and of
//          --until. Memory grows with the runs, and not with the lines.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/scan/finding.h"
#include "base/text.h"

namespace gpuwitness::scan {

inline constexpr const char* kHoldsNoLog = "it holds no kernel log and no output of nvidia-smi -q";

// When a line was written, as far as it says.
struct Stamp {
  std::string date;  // in the log's own words
  std::optional<uint64_t> uptime_us;
};

struct Run {
  Finding finding;  // without its host and its times
  Stamp first;
  Stamp last;
  size_t boot = 0;             // in SavedLog::boots
  uint64_t first_message = 0;  // hashes, by which another log's copy is known
  uint64_t last_message = 0;
};

// Only some lines are looked at, so `first` and `last` may lie a little inside the boot.
struct BootSpan {
  Stamp first;
  Stamp last;
  bool is_seen_to_start = false;  // `first` is the boot's very first line
  Stamp clock;                    // a line in which the kernel itself tells the time
  std::optional<Stamp> driver_loaded;
};

// In rising order of what it can prove.
enum class Content : uint8_t {
  kNothing,        // empty, binary, or text of some other kind
  kRefusal,        // an error from dmesg, journalctl or ssh in place of a log
  kOtherProgram,   // a job's errors, or the fabric manager's log
  kDriverAnswers,  // nvidia-smi's output
  kKernelLog,
};

struct SavedLog {
  std::string file;  // for people: with the member's name after an archive's
  std::string
      path;  // what tells its machine apart if it has no `host`: `file`, or a path that grep put before its lines
  std::string host;             // as the text itself names it, until assign_hosts()
  bool names_its_host = false;  // `host` is not from its path
  std::string cluster;          // "prod/", if its folder is one of several clusters'
  std::string section;          // of a bug report
  std::string report;           // the same for all logs of one bug report or sosreport; otherwise empty
  size_t operand = 0;           // the same for all logs that one path of the command line leads to
  Content content = Content::kNothing;
  std::string why_no_log;             // for the lesser contents
  std::vector<std::string> problems;  // about() what could not be read; with any, its host cannot be called healthy
  std::vector<std::string> assumptions;
  bool is_empty = false;
  uint64_t lines = 0;

  std::string collected;               // the date of its bug report
  std::optional<Duration> utc_offset;  // the latest that its file has shown
  std::string booted;                  // Unix seconds, from a saved /proc/stat
  std::string installed;               // the date of the driver installer's log, which quotes the kernel's last lines
  bool is_of_earlier_boot = false;     // its heading or its name says so
  bool refused_unsigned_module = false;

  std::vector<BootSpan> boots;
  std::vector<Run> runs;
  std::vector<Hint> hints;

  bool is_understood() const { return content >= Content::kDriverAnswers; }
};

// "FILE: TEXT", for people.
inline std::string about(const std::string& file, std::string_view text) {
  return sanitize(file).append(": ").append(text);
}

}  // namespace gpuwitness::scan
