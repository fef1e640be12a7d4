#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/event.h"

namespace gpuwitness {

// All lines of a saved log that share kind, code and address.
struct Finding {
  Kind kind = Kind::kXid;
  Symptom symptom = Symptom::kNone;
  std::optional<int> code;
  std::optional<Pci> pci;
  std::string uuid;
  uint64_t count = 0;
  Action action = Action::kNone;
  EventClass event_class = EventClass::kInfo;
  bool drill = false;      // user space wrote every one of its lines
  bool node_wide = false;  // a demand for a reboot, which healthy GPUs print too
  std::string summary;
  std::string remedy;
  std::string evidence;
  std::string process;
  std::optional<int> pid;
  // Of the first line.
  std::optional<Time> first_seen;
  std::string when;  // its time in the log's own words
  std::string file;
  uint64_t line = 0;
  std::string last_when;
};

struct ScanResult {
  Health verdict = Health::kUnknown;
  uint64_t lines = 0;
  std::vector<Finding> findings;      // in the order in which they happened
  std::vector<std::string> problems;  // input that could not be read in full
  std::vector<std::string> skipped;   // members of folders and archives that are no logs
};

// What a code or kind means, for `explain`.
struct Explanation {
  Kind kind = Kind::kXid;
  std::optional<int> code;
  bool known = false;
  std::string mnemonic;
  EventClass event_class = EventClass::kWarning;
  Action action = Action::kNone;
  std::string summary;
  std::string remedy;
  std::string note;
};

}  // namespace gpuwitness
