#pragma once

#include <span>

#include "apps/scan/timeline.h"

namespace gpuwitness::scan {

// What all logs of one host say together.
struct HostHistory {
  std::vector<Finding> findings;   // within the window, in the order in which they happened
  size_t findings_outside = 0;     // that have no line within it
  std::optional<Time> first_line;  // of its kernel logs; absent if one of them has no date
  std::optional<Time> last_line;
  std::optional<Time> booted;         // the first boot after --since, within the window
  std::string booted_in;              // the file that shows it
  std::optional<Finding> unrepaired;  // the last fatal fault before --since, if no boot followed it by --until
};

// Dates the runs, counts once what several logs hold, and finds the boots that followed. It empties the logs' runs.
HostHistory piece_together(std::span<SavedLog* const> logs, const Window& window, Timeline& timeline);

}  // namespace gpuwitness::scan
