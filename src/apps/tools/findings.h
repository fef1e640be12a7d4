// What a kernel log contains, as `scan` reports it. Unlike an incident, a finding says nothing about the node's
// present state: a later reboot or reset does not cancel it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "catalog/policy.h"
#include "model/event.h"

namespace gpuwitness::tools {

// All lines of a log that share kind, code and address.
struct Finding {
  Kind kind = Kind::kXid;
  std::optional<int> code;
  std::optional<Pci> pci;
  std::string uuid;
  uint64_t count = 0;
  bool drill = false;  // user space wrote every one of its lines

  // From the worst line.
  Symptom symptom = Symptom::kNone;
  Action action = Action::kNone;
  EventClass event_class = EventClass::kInfo;
  bool node_wide = false;  // a demand for a reboot, which healthy GPUs print too
  std::string summary;
  std::string remedy;
  std::string evidence;
  std::string process;
  std::optional<int> pid;

  // From the first line.
  std::optional<Time> first_seen;
  std::string when;       // its time, as the log writes it
  bool has_date = false;  // `when` is a date, and not a time since the boot
  std::string file;
  uint64_t line = 0;

  std::string last_when;  // the time of the last line, as the log writes it
};

// Gathers kernel events into findings. It keeps a reference to the policy. Not thread-safe.
class Findings {
 public:
  explicit Findings(const catalog::Policy& policy) : policy_(policy) {}

  // The finding that the event belongs to, for the caller to note time and place in; null if it is no fault. The
  // pointer is valid until the next call.
  Finding* add(const KernelEvent& event);
  // In the order of their first lines.
  const std::vector<Finding>& all() const { return findings_; }

 private:
  void remove_disproved(const KernelEvent& good_news);

  const catalog::Policy& policy_;
  catalog::RepeatWindows repeats_;
  std::map<EventKey, size_t> positions_;  // in `findings_`
  std::map<Pci, std::string> uuids_;      // as the log last named them
  std::vector<Finding> findings_;
};

}  // namespace gpuwitness::tools
