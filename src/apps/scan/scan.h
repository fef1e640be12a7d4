// `gpuwitness scan`: judges saved logs, or this machine once. It stores nothing, and needs no agent.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/scan/read/inputs.h"
#include "apps/tools/node_setup.h"

namespace gpuwitness::scan {

// The findings about one device, or about the node. The numbers are positions in ScanResult::findings.
struct SubjectFindings {
  std::string name;              // "GPU 0000:e1:00.0", "node"
  std::vector<size_t> findings;  // in the order in which they happened
  size_t cause = 0;              // the first of the worst class
  size_t remedy = 0;             // of that class, the one whose action takes the most effort
};

struct HostResult {
  std::string name;
  bool names_itself = false;  // its name is from a log, and not from a path
  Health verdict = Health::kUnknown;
  std::string problem;                    // the first reason why it cannot be called healthy; may be empty
  std::vector<SubjectFindings> subjects;  // the worst first

  bool has_fault() const { return verdict == Health::kDegraded || verdict == Health::kUnhealthy; }
};

struct ScanResult {
  Health verdict = Health::kUnknown;
  uint64_t lines = 0;
  Window window;
  std::vector<Finding> findings;  // in the order in which they happened
  size_t findings_outside = 0;    // left out by the window
  std::vector<Hint> hints;        // likewise in order
  std::vector<HostResult> hosts;  // the worst first
  std::optional<Finding>
      first_cause;  // the first host's first subject's cause, if the verdict is degraded or unhealthy
  std::vector<std::string> assumptions;
  std::vector<std::string> problems;  // input that could not be read in full
  std::vector<std::string> skipped;   // members of folders and archives that are no logs
};

// Blocks until the files, folders and "-" are read to their ends.
ScanResult scan_saved_logs(const std::vector<std::string>& paths, const Rules& rules, const ProgressSink& on_progress);

// Blocks while it reads this boot's kernel log and observes up to three times. The window is for the log alone.
ScanResult scan_machine(const tools::NodeSetup& node, const Window& window);

// Sets the verdicts, the subjects, the first cause and the order of the hosts. Both scans end with this. Each finding's
// host must be among the hosts. Input that shows no fault but could not be read in full is no proof of health.
void conclude(ScanResult& result);

}  // namespace gpuwitness::scan
