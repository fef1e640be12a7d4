#pragma once

#include <string>
#include <string_view>

#include "sources/kernel_log/parser/interpreter.h"

namespace gpuwitness::kernel_log {

// What a last line without its newline says for certain.
enum class OpenLine : uint8_t {
  kNothing,
  kCutShort,   // an Xid whose code is missing or may go on
  kClassOpen,  // an event whose class depends on words that have not come
  kWhole,
};
OpenLine judge_open_line(std::string_view line);

// Turns the text of one kernel log into events. Every source and `scan` use it. Not thread-safe.
//
// The kernel quotes names that users choose: of programs, files, cgroups and mounts. So a message counts only from
// the start of its record, and a record's later lines only if the record is the NVIDIA driver's own.
class Parser {
 public:
  // What to do with a line whose prefix is not known, and so neither where its message starts.
  enum class Mode : uint8_t {
    kLive,   // nothing in it counts, as it could take a GPU out of service; see `unreadable_line`
    kSaved,  // a fault counts anywhere in it, unless the text before shows that it is quoted
  };

  explicit Parser(Mode mode = Mode::kLive) : mode_(mode) {}

  // `block` holds whole lines; the last needs no newline.
  void parse(std::string_view block, const EventSink& sink);
  uint64_t newlines() const { return newlines_; }
  // Whether a fault was passed over because its letters had been changed.
  bool case_changed() const { return case_changed_; }
  // The first line that seems to hold a fault which was not counted, because of its prefix or its letters; or empty.
  // A log that has one must not pass for healthy.
  const std::string& unreadable_line() const { return unreadable_line_; }

 private:
  // Whose record an indented line belongs to.
  enum class OpenRecord : uint8_t {
    kNone,  // the line above has no known prefix, so the indent is only how the text was pasted
    kDriver,
    kOther,
  };

  void find_open_record(std::string_view lines);
  void find_quoting_record(std::string_view lines);
  void parse_line(std::string_view line, Place& place, const EventSink& sink);
  void parse_record(std::string_view record, Place& place, const EventSink& sink);
  void parse_text(std::string_view text, Place& place, const EventSink& sink);
  bool parse_message(std::string_view message, Place& place, const EventSink& sink);
  void parse_continuation(std::string_view text, Place& place, const EventSink& sink);
  void search_unknown_shape(std::string_view text, Place& place, const EventSink& sink);

  Mode mode_;
  Interpreter interpreter_;
  uint64_t newlines_ = 0;
  OpenRecord open_record_ = OpenRecord::kNone;
  std::optional<uint64_t> quoting_record_us_;  // the kernel's time of the latest record that quotes a name
  bool in_overlong_line_ = false;              // the block before ended in the middle of one
  bool case_changed_ = false;
  std::string unreadable_line_;
};

}  // namespace gpuwitness::kernel_log
