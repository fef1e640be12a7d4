// `gpuwitness scan`: judges saved kernel logs, or this machine once. It stores nothing, and needs no agent.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "apps/tools/findings.h"
#include "apps/tools/node_setup.h"

namespace gpuwitness::tools {

// The findings about one device, or about the node. The numbers are positions in ScanResult::findings.
struct SubjectFindings {
  std::string name;              // "GPU 0000:e1:00.0", "node"
  std::vector<size_t> findings;  // in the order in which they happened
  size_t cause = 0;              // the first of the worst class
  size_t remedy = 0;             // of that class, the one whose action takes the most effort
};

struct ScanResult {
  Health verdict = Health::kUnknown;
  uint64_t lines = 0;
  std::vector<Finding> findings;          // in the order in which they happened
  std::vector<std::string> problems;      // input that could not be read in full
  std::vector<std::string> skipped;       // members of folders and archives that are no logs
  std::vector<SubjectFindings> subjects;  // the worst first
  std::optional<Finding> first_cause;     // the first subject's cause, if the verdict is degraded or unhealthy
};

// In bytes; `total` is 0 if it is not known.
using ProgressSink = std::function<void(uint64_t done, uint64_t total)>;

// Blocks until the files, folders and "-" are read to their ends.
ScanResult scan_saved_logs(const std::vector<std::string>& paths, const catalog::Policy& policy,
                           const ProgressSink& on_progress);

// Blocks while it reads this boot's kernel log and observes up to three times.
ScanResult scan_machine(const NodeSetup& node);

// Sets the verdict, the subjects and the first cause from the findings and problems. Both scans end with this. Input
// that shows no fault but could not be read in full is no proof of health.
void conclude(ScanResult& result);

}  // namespace gpuwitness::tools
