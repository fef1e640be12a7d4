#pragma once

#include "apps/scan/read/parsed_line.h"
#include "apps/scan/saved_log.h"
#include "sources/kernel_log/saved/boots.h"

namespace gpuwitness::scan {

// Notes where the boots of one log begin, and what tells their times. It need not see every line. Not thread-safe.
class BootFollower {
 public:
  // Each line that matters has one of these; see Prefilter.
  static std::vector<std::string_view> needles();

  // `date` is the line's, from wherever that is known. `boots` must not be empty.
  void read(const ParsedLine& line, std::string_view date, uint64_t number, std::vector<BootSpan>& boots);

 private:
  kernel_log::BootMarkers markers_;
  bool has_kernel_line_ = false;            // in the current boot
  std::optional<uint64_t> separator_line_;  // of journalctl's line between two boots, which has no time
};

}  // namespace gpuwitness::scan
