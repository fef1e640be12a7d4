#include "sources/kernel_log/parser/interpreter.h"

#include "base/text.h"
#include "sources/kernel_log/parser/details.h"

namespace gpuwitness::kernel_log {
namespace {

// How many lines later the rest of a message can come.
constexpr uint64_t kMaxLinesAfterAnnouncement = 5;
constexpr uint64_t kMaxLinesAfterLegacyCard = 10;
constexpr uint64_t kMaxCrashLines = 40;
constexpr size_t kMaxAddresses = 1024;
constexpr int kThermalStartSxid = 10004;
constexpr int kThermalEndSxid = 10005;

// The kernel prints this line after any probe that returns an error, even if the driver declined the device on purpose.
bool is_failed_probe(const Message& message) {
  return message.pattern.kind == Kind::kInitFailed && message.text.starts_with("nvidia");
}

}  // namespace

void Interpreter::remember_gpu(const std::optional<Pci>& pci) {
  if (pci && gpus_.size() < kMaxAddresses) gpus_.insert(*pci);
}

void Interpreter::remember_uuid(const Message& message, const KernelEvent& event) {
  if (!event.pci || event.injected || uuids_.size() >= kMaxAddresses) return;
  const std::string_view uuid = after(message.text, ": GPU-");
  uuids_[*event.pci] = sanitize(uuid.substr(0, uuid.find_first_not_of("0123456789abcdefABCDEF-")), 64);
}

bool Interpreter::completes_firmware_error(const Message& message) {
  const Meaning meaning = message.pattern.meaning;
  if (meaning == Meaning::kErrorSeverity) {
    const bool uncorrected = contains(message.text, ": fatal") || contains(message.text, ": recoverable");
    firmware_error_ = uncorrected ? FirmwareError::kUncorrected : FirmwareError::kNone;
  } else if (meaning == Meaning::kErrorSection && firmware_error_ == FirmwareError::kUncorrected) {
    firmware_error_ = FirmwareError::kUncorrectedPcie;
  } else if (meaning == Meaning::kErrorDevice && firmware_error_ == FirmwareError::kUncorrectedPcie) {
    firmware_error_ = FirmwareError::kUncorrected;  // the same error can have more sections
    return true;
  }
  return false;
}

// `message` is a code location. The crash is the driver's if a location in its own trace is in the driver.
bool Interpreter::completes_driver_crash(const Message& message, const Place& place) {
  if (!crash_) return false;
  if (message.text.starts_with("RIP: ")) ++crash_->instruction_pointers;
  const bool in_its_trace = crash_->instruction_pointers <= 1 && place.line - crash_->first_line <= kMaxCrashLines;
  const bool is_fault = in_its_trace && contains(message.text, " [nvidia");
  if (is_fault || !in_its_trace) crash_.reset();
  return is_fault;
}

void Interpreter::remember_context(const Message& message, const Place& place, const KernelEvent& event) {
  switch (message.pattern.meaning) {
    case Meaning::kGpuAnnounced:
      announced_gpu_ = event.pci;
      announced_line_ = place.line;
      break;
    case Meaning::kCardIdentity:
      remember_uuid(message, event);
      remember_gpu(event.pci);
      break;
    case Meaning::kGpuOnBus:
      remember_gpu(event.pci);
      break;
    case Meaning::kVirtualFunction:
      if (!event.injected) declined_device_ = event.pci;
      break;
    case Meaning::kLegacyCard:
      legacy_line_ = place.line;
      break;
    case Meaning::kCrashBegins:
      crash_ = Crash{.first_line = place.line};
      break;
    case Meaning::kCrashIsOver:
      crash_.reset();
      break;
    default:
      break;
  }
}

bool Interpreter::completes_fault(const Message& message, const Place& place) {
  switch (message.pattern.meaning) {
    case Meaning::kNoGpuFound:
      return legacy_line_ && place.line - *legacy_line_ <= kMaxLinesAfterLegacyCard;
    case Meaning::kErrorSeverity:
    case Meaning::kErrorSection:
    case Meaning::kErrorDevice:
      return completes_firmware_error(message);
    case Meaning::kCodeLocation:
      return completes_driver_crash(message, place);
    default:
      return false;
  }
}

void Interpreter::report_fault(const Message& message, const Place& place, KernelEvent& event, const EventSink& sink) {
  if (message.pattern.address == AddressFrom::kAbove && place.line - announced_line_ <= kMaxLinesAfterAnnouncement)
    event.pci = announced_gpu_;
  if (is_failed_probe(message) && event.pci == declined_device_) {
    declined_device_.reset();  // the driver has given its reason already, so this line adds nothing
    return;
  }
  const bool declines = is_refusal(event.symptom) || event.symptom == Symptom::kVirtualFunctionWithoutIommu;
  if (declines && !event.injected) declined_device_ = event.pci;
  if (const auto uuid = event.pci ? uuids_.find(*event.pci) : uuids_.end(); uuid != uuids_.end()) {
    event.uuid = "GPU-" + uuid->second;
    uuids_.erase(uuid);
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
  // A change from a recovery action can mean a repair, so it too needs the start of a record.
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
      remember_context(message, place, event);
      if (completes_fault(message, place)) report_fault(message, place, event, sink);
  }
}

}  // namespace gpuwitness::kernel_log
