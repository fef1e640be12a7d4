#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string_view>

#include "model/event.h"
#include "sources/kernel_log/parser/patterns.h"
#include "sources/kernel_log/parser/prefix.h"

namespace gpuwitness::kernel_log {

// Where an event stood. The views last only for the call that receives them.
struct Place {
  Prefix prefix;
  std::string_view text;  // the whole line
  uint64_t line = 0;      // from 1
  size_t offset = 0;      // of the line in the block
  size_t part = 0;        // which message of that line
};

using EventSink = std::function<void(KernelEvent&, const Place&)>;

// A message that has matched a pattern.
struct Message {
  std::string_view text;
  const Pattern& pattern;
  bool starts_record = true;  // only such a message can be good news
};

// Turns the matched messages of one log into events. Some faults take several messages, so it remembers the
// earlier ones. Not thread-safe.
class Interpreter {
 public:
  void interpret(const Message& message, const Place& place, const EventSink& sink);

 private:
  // How far a firmware-reported error (GHES) has been read.
  enum class HardwareError : uint8_t { kNone, kUncorrected, kUncorrectedPcie };

  // Takes note of a message that is no fault by itself, and tells whether it completes one.
  bool completes_fault(const Message& message, const Place& place, const KernelEvent& event);
  void report_fault(const Message& message, const Place& place, KernelEvent& event, const EventSink& sink);
  void note_gpu(const std::optional<Pci>& pci);

  std::optional<Pci> announced_;
  uint64_t announced_line_ = 0;
  std::map<Pci, std::string> cards_;  // named by the log, and not yet handed on with an event
  std::set<Pci> gpus_;                // addresses that the log has shown to be GPUs
  std::optional<Pci> declined_;       // the driver has just said why it leaves this device alone
  std::optional<uint64_t> legacy_line_;
  HardwareError hardware_error_ = HardwareError::kNone;
  int locations_in_crash_ = 0;
  std::optional<uint64_t> crash_line_;  // of a kernel crash in which the driver has not shown yet
};

}  // namespace gpuwitness::kernel_log
