#pragma once

#include "apps/scan/read/line_origin.h"

namespace gpuwitness::scan {

// Finds the lines that say whose output follows: those of dshbak, clush -b, ansible and tail, and what a shell loop
// echoes, such as "=== gpu-17 ===". It never blocks. Not thread-safe.
class Headings {
 public:
  // A loop's heading is only a word, so it counts only if the text starts with one, before a line of a log.
  void learn_style(std::string_view start_of_text);
  // Call it with every line. Gives the origin if a heading ends with this one.
  std::optional<LineOrigin> read(std::string_view line);

 private:
  // dshbak's heading is a rule, a name and a rule.
  enum class Place : uint8_t { kOutside, kAfterRule, kAfterName };

  Place place_ = Place::kOutside;
  std::string name_;
  std::optional<std::string> style_;  // what stands around the name in a loop's heading
};

}  // namespace gpuwitness::scan
