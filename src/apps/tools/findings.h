#pragma once

#include <map>
#include <string_view>

#include "catalog/policy.h"
#include "model/findings.h"

namespace gpuwitness::tools {

// Gathers the events of saved logs into findings. It says what a log contains, not the node's state now:
// a reboot or an all-clear cancels nothing.
class Findings {
 public:
  explicit Findings(const catalog::Policy& policy) : policy_(policy) {}

  // The finding that the event belongs to, for the caller to note time and place in; null if it is no fault.
  Finding* add(const KernelEvent& event);
  // In the order of their first lines.
  const std::vector<Finding>& all() const { return findings_; }

 private:
  void take_back(const KernelEvent& good_news);

  const catalog::Policy& policy_;
  catalog::RepeatWindows repeats_;
  std::map<EventKey, size_t> positions_;
  std::map<Pci, std::string> cards_;
  std::vector<Finding> findings_;
};

// The worst that the findings show. Without a fault, input that could not be read in full is no proof of health.
Health verdict_of(const std::vector<Finding>& findings, bool read_in_full);

}  // namespace gpuwitness::tools
