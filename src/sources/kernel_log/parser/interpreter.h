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

// Where in the log an event was found. The views are valid only during the call that receives them.
struct Place {
  Prefix prefix;
  std::string_view text;  // the whole line
  uint64_t line = 0;      // its number, from 1
  size_t offset = 0;      // of the line in the block
  size_t part = 0;        // which message of that line, from 0
};

using EventSink = std::function<void(KernelEvent&, const Place&)>;

// A message that has matched a pattern.
struct Message {
  std::string_view text;
  const Pattern& pattern;
  // Whether it is certain to be the start of a record. Only then can it report a repair, as a user could forge others.
  bool starts_record = true;
};

// Turns the matched messages of one log into events. Some faults take several messages, so it remembers the
// earlier ones. It never blocks. Not thread-safe.
class Interpreter {
 public:
  void interpret(const Message& message, const Place& place, const EventSink& sink);

 private:
  // How far an error that the firmware reports (GHES) has been read. Its severity, section and device each have a line.
  enum class FirmwareError : uint8_t { kNone, kUncorrected, kUncorrectedPcie };

  // A kernel crash whose trace has not named the NVIDIA driver so far.
  struct Crash {
    uint64_t first_line = 0;
    int instruction_pointers = 0;  // "RIP:" lines; a second one belongs to another trace
  };

  // Keeps what a message says about the lines that follow it.
  void remember_context(const Message& message, const Place& place, const KernelEvent& event);
  // Each takes one more line of a fault that has several, and returns whether the fault is now complete.
  bool completes_fault(const Message& message, const Place& place);
  bool completes_firmware_error(const Message& message);
  bool completes_driver_crash(const Message& message, const Place& place);

  void report_fault(const Message& message, const Place& place, KernelEvent& event, const EventSink& sink);
  void remember_gpu(const std::optional<Pci>& pci);
  void remember_uuid(const Message& message, const KernelEvent& event);

  std::optional<Pci> announced_gpu_;  // the GPU that the next few lines are about
  uint64_t announced_line_ = 0;
  std::map<Pci, std::string> uuids_;     // logged by the driver, and not yet attached to an event
  std::set<Pci> gpus_;                   // the addresses that the log has shown to be GPUs
  std::optional<Pci> declined_device_;   // the driver has just said why it does not use this device
  std::optional<uint64_t> legacy_line_;  // where the driver last said that a card is too old for it
  FirmwareError firmware_error_ = FirmwareError::kNone;
  std::optional<Crash> crash_;
};

}  // namespace gpuwitness::kernel_log
