#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string_view>

#include "core/event.h"
#include "kernel/patterns.h"
#include "kernel/prefix.h"

namespace gpuwitness::kernel {

// Where an event stood. The views last only for the call that receives them.
struct Place {
  Prefix prefix;
  std::string_view text;  // the whole line
  uint64_t line = 0;      // from 1
  size_t offset = 0;      // of the line in the block
  size_t part = 0;        // which message of that line
};

// What a last line without its newline says for certain.
enum class OpenLine : uint8_t {
  kNothing,
  kCutShort,   // an Xid whose code is missing or may go on
  kClassOpen,  // an event whose class depends on words that have not come
  kWhole,
};
OpenLine judge_open_line(std::string_view line);

// Turns the text of one kernel log, in any shape, into events. Every source and `scan` use it.
class Parser {
 public:
  using Sink = std::function<void(KernelEvent&, const Place&)>;

  // `block` holds whole lines; the last needs no newline.
  void parse(std::string_view block, const Sink& sink);
  uint64_t newlines() const { return newlines_; }
  // Whether a fault was passed over because its letters had been changed.
  bool case_changed() const { return case_changed_; }

 private:
  void parse_line(std::string_view line, Place& place, const Sink& sink);
  void parse_record(std::string_view record, Place& place, const Sink& sink);
  void parse_message(std::string_view message, size_t prefix_size, Place& place, const Sink& sink);
  std::optional<Pci> announced_gpu(std::string_view before_match, uint64_t line) const;

  uint64_t newlines_ = 0;
  bool case_changed_ = false;
  std::optional<Pci> announced_;
  uint64_t announced_line_ = 0;
  std::map<Pci, std::string> cards_;  // named by the log, and not yet handed on with an event
};

}  // namespace gpuwitness::kernel
