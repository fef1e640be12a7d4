#include "sources/kernel_log/parser/interpreter.h"

#include "base/text.h"
#include "sources/kernel_log/parser/details.h"

namespace gpuwitness::kernel_log {
namespace {

// How many lines later the rest of a message can come.
constexpr uint64_t kAnnouncementReach = 5;
constexpr uint64_t kLegacyReach = 10;
constexpr uint64_t kCrashReach = 40;
constexpr size_t kMaxAddresses = 1024;
constexpr int kThermalStartSxid = 10004;
constexpr int kThermalEndSxid = 10005;

// The kernel's own line after any probe that returns an error, whether or not the driver meant it as one.
bool is_failed_probe(const Message& message) {
  return message.pattern.kind == Kind::kInitFailed && message.text.starts_with("nvidia");
}

}  // namespace

void Interpreter::note_gpu(const std::optional<Pci>& pci) {
  if (pci && gpus_.size() < kMaxAddresses) gpus_.insert(*pci);
}

bool Interpreter::completes_fault(const Message& message, const Place& place, const KernelEvent& event) {
  switch (message.pattern.meaning) {
    case Meaning::kGpuAnnounced:
      announced_ = event.pci;
      announced_line_ = place.line;
      return false;
    case Meaning::kCardIdentity:
      if (event.pci && !event.injected && cards_.size() < kMaxAddresses) {
        const std::string_view uuid = after(message.text, ": GPU-");
        cards_[*event.pci] = sanitize(uuid.substr(0, uuid.find_first_not_of("0123456789abcdefABCDEF-")), 64);
      }
      note_gpu(event.pci);
      return false;
    case Meaning::kGpuOnBus:
      note_gpu(event.pci);
      return false;
    case Meaning::kVirtualFunction:
      if (!event.injected) declined_ = event.pci;
      return false;
    case Meaning::kLegacyCard:
      legacy_line_ = place.line;
      return false;
    case Meaning::kNoGpuFound:
      return legacy_line_ && place.line - *legacy_line_ <= kLegacyReach;
    case Meaning::kErrorSeverity: {
      const bool uncorrected = contains(message.text, ": fatal") || contains(message.text, ": recoverable");
      hardware_error_ = uncorrected ? HardwareError::kUncorrected : HardwareError::kNone;
      return false;
    }
    case Meaning::kErrorSection:
      if (hardware_error_ == HardwareError::kUncorrected) hardware_error_ = HardwareError::kUncorrectedPcie;
      return false;
    case Meaning::kErrorDevice: {
      const bool is_fault = hardware_error_ == HardwareError::kUncorrectedPcie;
      if (is_fault) hardware_error_ = HardwareError::kUncorrected;
      return is_fault;
    }
    case Meaning::kCrashBegins:
      crash_line_ = place.line;
      locations_in_crash_ = 0;
      return false;
    case Meaning::kCrashIsOver:
      crash_line_.reset();
      return false;
    case Meaning::kCodeLocation: {
      if (message.text.starts_with("RIP: ")) ++locations_in_crash_;
      if (locations_in_crash_ > 1) crash_line_.reset();  // another trace has begun
      const bool is_of_crash = crash_line_ && place.line - *crash_line_ <= kCrashReach;
      const bool is_fault = is_of_crash && contains(message.text, " [nvidia");
      if (is_fault) crash_line_.reset();
      return is_fault;
    }
    default:
      return false;
  }
}

void Interpreter::report_fault(const Message& message, const Place& place, KernelEvent& event, const EventSink& sink) {
  if (message.pattern.address == AddressFrom::kAbove && place.line - announced_line_ <= kAnnouncementReach)
    event.pci = announced_;
  if (is_failed_probe(message) && event.pci == declined_) return declined_.reset();
  const bool declines = is_refusal(event.symptom) || event.symptom == Symptom::kVirtualFunctionWithoutIommu;
  if (declines && !event.injected) declined_ = event.pci;
  if (const auto card = event.pci ? cards_.find(*event.pci) : cards_.end(); card != cards_.end()) {
    event.uuid = "GPU-" + card->second;
    cards_.erase(card);
  }
  event.times = place.prefix.times;
  if (event.kind == Kind::kSxid && event.code == kThermalEndSxid) {
    KernelEvent all_clear = event;
    all_clear.role = KernelEvent::Role::kAllClear;
    all_clear.code = kThermalStartSxid;
    sink(all_clear, place);
  }
  sink(event, place);
}

void Interpreter::interpret(const Message& message, const Place& place, const EventSink& sink) {
  KernelEvent event{.line = sanitize(trim(message.text)), .injected = place.prefix.injected};
  event.kernel_time_us = place.prefix.uptime_us;
  read_details(message.text, message.pattern, event);
  if (!message.starts_record) event.recovery_from.reset();
  switch (message.pattern.meaning) {
    case Meaning::kFault:
      return report_fault(message, place, event, sink);
    case Meaning::kFaultIfGpu:
      if (!event.pci) return;
      event.only_if_gpu = !gpus_.contains(*event.pci);
      return report_fault(message, place, event, sink);
    case Meaning::kAllClear:
      event.role = KernelEvent::Role::kAllClear;
      if (message.starts_record) sink(event, place);
      return;
    case Meaning::kDriverLoaded:
      event.role = KernelEvent::Role::kDriverLoaded;
      if (message.starts_record) sink(event, place);
      return;
    default:
      if (completes_fault(message, place, event)) report_fault(message, place, event, sink);
  }
}

}  // namespace gpuwitness::kernel_log
