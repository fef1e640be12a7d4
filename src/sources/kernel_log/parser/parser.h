#pragma once

#include <string>
#include <string_view>

#include "sources/kernel_log/parser/interpreter.h"

namespace gpuwitness::kernel_log {

// Turns the text of one kernel log into events. Every source and `scan` use it. It never blocks. Not thread-safe.
//
// The terms:
//   record   What the kernel prints in one call. It can have several lines.
//   prefix   What a logger puts before a record or a line: a time, a facility, a host name. See prefix.h.
//   message  The kernel's text after the prefix.
//   needle   A literal that every match of a pattern contains. Lines without one are skipped. See prefilter.h.
//
// A line with a needle loses its prefix, is matched with the patterns (patterns.h), and goes to the Interpreter.
//
// The kernel also prints names that users choose (quoting.h). So a pattern must match at the start of a message, and
// the later lines of a record count only if the record is the NVIDIA driver's own.
class Parser {
 public:
  // What to do with a line whose prefix is not known, so that the start of its message is not known either.
  enum class Mode : uint8_t {
    kLive,   // Ignore it, because a forged fault would take a GPU out of service. See unreadable_line().
    kSaved,  // Count a fault anywhere in it, unless the text before the fault shows that it is quoted.
  };

  explicit Parser(Mode mode = Mode::kLive) : mode_(mode) {}

  // Calls `sink` for each event in `block`, which holds whole lines. The last line needs no newline.
  void parse(std::string_view block, const EventSink& sink);

  // For text that holds more than a kernel log, so that one pass serves both.
  struct Screen {
    const Prefilter& needles;  // from make_prefilter()
    // Sees each line with a needle first, and returns whether the parser is to read it. It may be empty.
    std::function<bool(const Place&)> admits;
  };
  void parse(std::string_view block, const EventSink& sink, const Screen& screen);

  uint64_t newlines() const { return newlines_; }
  // Whether a fault was not counted because some tool had put it into capitals or lower case.
  bool case_changed() const { return case_changed_; }
  // The first line that seems to hold a fault which was not counted because of its prefix or its letter case. Empty if
  // there is none. A log that has such a line must not pass for healthy.
  const std::string& unreadable_line() const { return unreadable_line_; }

 private:
  // Whose record an indented line continues.
  enum class RecordAbove : uint8_t {
    kNone,  // the line above has no known prefix, so the indent comes only from how the text was pasted
    kDriver,
    kOther,
  };

  // These look back over lines that were skipped, for what the next line with a needle depends on.
  void update_record_above(std::string_view lines);
  void update_quoting_record(std::string_view lines);

  // From the outside in: each of these calls the next.
  void parse_line(std::string_view line, Place& place, const EventSink& sink);
  void parse_record(std::string_view record, Place& place, const EventSink& sink);
  void parse_prefixed_text(std::string_view text, Place& place, const EventSink& sink);
  bool parse_message(std::string_view message, Place& place, const EventSink& sink);
  void parse_later_lines(std::string_view text, Place& place, const EventSink& sink);

  // For text that the steps above did not understand.
  void search_after_unknown_prefix(std::string_view text, Place& place, const EventSink& sink);
  void note_fault_after_unknown_prefix(std::string_view text, const Prefix& prefix);
  void note_changed_case(std::string_view message, const Prefix& prefix);

  Mode mode_;
  Interpreter interpreter_;
  uint64_t newlines_ = 0;
  RecordAbove record_above_ = RecordAbove::kNone;
  std::optional<uint64_t> quoting_record_us_;  // the kernel's time of the latest record that quotes a long name
  bool in_overlong_line_ = false;              // the previous block ended in the middle of an overlong line
  bool case_changed_ = false;
  std::string unreadable_line_;
};

}  // namespace gpuwitness::kernel_log
