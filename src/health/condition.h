// Conditions: incidents that observation opens, and that only another observation or the operator closes.
#pragma once

#include <string>

#include "health/context.h"

namespace gpuwitness::health {

struct Fault {
  Health severity = Health::kDegraded;
  Action action = Action::kNone;
  std::string summary;
  std::string evidence;
  std::string remedy;  // empty: the usual words for `action`
  std::string closes_when;
};

struct Verdict {
  enum class Outcome : uint8_t { kNoEvidence, kClear, kFault };
  Outcome outcome = Outcome::kNoEvidence;
  Fault found;
  ClosedBy cleared_by = ClosedBy::kObserved;

  // Leaves an open incident open. This is the verdict on anything that could not be read.
  static Verdict no_evidence() { return {}; }
  static Verdict clear(ClosedBy by = ClosedBy::kObserved) { return {.outcome = Outcome::kClear, .cleared_by = by}; }
  static Verdict fault(Fault fault) { return {Outcome::kFault, std::move(fault)}; }
};

// Opens, updates or closes the one incident of this kind, address and subject.
void apply_verdict(Context& context, Kind kind, const std::optional<Pci>& pci, std::string_view subject,
                   const Verdict& verdict);

}  // namespace gpuwitness::health
