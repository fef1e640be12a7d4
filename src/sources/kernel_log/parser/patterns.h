// Which kernel messages matter. A new one is a row in pattern_table.cc and a line in its test.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "model/symptom.h"
#include "sources/kernel_log/parser/prefilter.h"

namespace gpuwitness::kernel_log {

// What a matching message tells the Interpreter.
enum class Meaning : uint8_t {
  kFault,
  kFaultIfGpu,  // a fault only if the device that the line names is a GPU
  kAllClear,    // an earlier fault of the same kind has ended
  kDriverLoaded,
  // The rest are no fault by themselves. They explain the lines that follow, or complete a fault of several lines.
  kCardIdentity,     // the UUID of the card at an address
  kGpuAnnounced,     // the address that a following line is about
  kGpuOnBus,         // this address is an NVIDIA GPU's
  kVirtualFunction,  // the driver declines this address on purpose
  kLegacyCard,       // the driver ignores an old card, which may only drive a screen
  kNoGpuFound,       // normal on a machine without a GPU, and a fault just after kLegacyCard
  kErrorSeverity,    // of a firmware-reported error, whose section and device follow
  kErrorSection,
  kErrorDevice,
  kCrashBegins,
  kCrashIsOver,   // its trace has ended, or that of a mere warning begins
  kCodeLocation,  // where a crash or a warning happened, or a caller that its trace is sure of
};

// Which PCI address a message is about.
enum class AddressFrom : uint8_t {
  kNone,
  kFirst,  // the first in the message
  kLast,   // the last: AER names the port first, then the source
  kAbove,  // a kGpuAnnounced line just before
  kIommu,  // an IOMMU's own spelling, which may lack the domain
};

struct Pattern {
  Kind kind;
  AddressFrom address;
  // RE2 syntax, matched from the first byte of a message. ADDR stands for a PCI address, DEVICE for the "driver
  // address: " with which the kernel begins a device's messages, and DISK for the name of a real disk.
  // Text that a user chose must not be able to complete it, so avoid ".*" unless the message has no such text.
  std::string_view regex;
  // Separated by '|'. Every match contains one of them; see Prefilter. Start each with its rarest part.
  std::string_view needles;
  // It is no match if this follows directly. RE2 has no look-ahead.
  std::string_view unless = {};
  Meaning meaning = Meaning::kFault;
  Symptom symptom = Symptom::kNone;
};

// All patterns. The first one matches an Xid.
std::span<const Pattern> patterns();

// All of these functions are thread-safe.

// The pattern that matches from the first byte of `message`; null if there is none.
const Pattern* match_message(std::string_view message);

struct Match {
  const Pattern* pattern;
  size_t start;
};
// The leftmost match anywhere in `text`, for a saved line in which the message's start is not known.
std::optional<Match> search_message(std::string_view text);

// The offset of a GPU's fault that some tool has put into capitals or lower case, which no pattern matches; or npos.
size_t find_changed_case(std::string_view text);

// Finds the lines that a pattern may match.
const Prefilter& prefilter();
// The same, and the lines with one of `more_needles`, which must outlive it.
Prefilter make_prefilter(const std::vector<std::string_view>& more_needles);

// Finds the first line at or after `from` that has a needle. Returns the offset of a needle in it, or npos.
size_t find_needle(std::string_view text, size_t from);

}  // namespace gpuwitness::kernel_log
