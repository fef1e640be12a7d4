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
  // The readings that showed it. Until they are observed again, nothing ends or lowers it.
  std::vector<Field> evidence_fields;
  bool debounce = false;     // it opens only after kInARow observations
  bool only_alerts = false;  // it is no ground for withdrawing the GPU; one that was, stays so
  Duration pending_for{};    // it opens only after it has shown for this long
  std::vector<Pci> cuts_off;
  std::optional<Check> check;
};

struct Verdict {
  enum class Outcome : uint8_t { kNoEvidence, kUnsettled, kClear, kFault };
  Outcome outcome = Outcome::kNoEvidence;
  Fault found;
  ClosedBy cleared_by = ClosedBy::kObserved;

  // Leaves an open incident open. This is the verdict on anything that could not be read.
  static Verdict no_evidence() { return {}; }
  // Likewise, but a condition that must last starts its time anew.
  static Verdict unsettled() { return {.outcome = Outcome::kUnsettled}; }
  static Verdict clear(ClosedBy by = ClosedBy::kObserved) { return {.outcome = Outcome::kClear, .cleared_by = by}; }
  static Verdict fault(Fault fault) { return {Outcome::kFault, std::move(fault)}; }
};

constexpr std::string_view kIfIntended = "If this is intended, run gpuwitness set-healthy.";

// Opens, updates or closes the one incident of this kind, address and subject.
void apply_verdict(Context& context, Kind kind, const std::optional<Pci>& pci, std::string_view subject,
                   const Verdict& verdict);

}  // namespace gpuwitness::health
