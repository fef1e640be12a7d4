// Which kernel messages matter. A new one is a row in patterns.cc and a line in its test.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/words.h"

namespace gpuwitness::kernel {

enum class Meaning : uint8_t {
  kFault,
  // These are looked for only in a line without a fault.
  kAllClear,
  kDriverLoaded,
  kCardIdentity,  // the UUID of the card at an address
  kGpuAnnounced,  // the address that a following line is about
};

enum class AddressFrom : uint8_t {
  kNone,
  kFirst,  // the first inside the match
  kLast,   // the last on the line: AER names the port first, then the source
  kAbove,  // a kGpuAnnounced line just before
};

struct Pattern {
  Kind kind;
  AddressFrom address;
  // RE2 syntax; ADDR stands for a PCI address.
  std::string_view regex;
  // Separated by '|'. Every match contains one of them; see Prefilter. Start each with its rarest part.
  std::string_view needles;
  // It is no match if this follows directly. RE2 has no look-ahead.
  std::string_view unless = {};
  Meaning meaning = Meaning::kFault;
};

std::span<const Pattern> patterns();

struct Match {
  const Pattern* pattern;
  size_t start;
  size_t end;
};

// The leftmost fault in one line, or failing that another message of interest. Thread-safe.
std::optional<Match> match_line(std::string_view line);

// Whether it is a GPU's fault that some tool has put into capitals or lower case, which no pattern matches.
bool has_changed_case(std::string_view line);

// The offset of some needle in the first line from `from` on that has one; npos if there is none.
size_t find_candidate(std::string_view text, size_t from);

}  // namespace gpuwitness::kernel
