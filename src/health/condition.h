// Conditions: the incidents that a check opens, and that only its later verdict or the operator closes.
#pragma once

#include <string>

#include "catalog/reason.h"
#include "health/context.h"

namespace gpuwitness::health {

// What a check has found. It gives a reason and never prose: the words are in catalog/messages.
struct Fault {
  catalog::Reason reason;
  MessageArguments arguments;  // for the gaps in the reason's messages
  Health severity = Health::kDegraded;
  Action action = Action::kNone;
  std::string evidence;                // the values that were seen
  std::vector<Field> evidence_fields;  // the readings among them. Nothing ends or lowers it until they are read again
  bool debounce = false;               // it opens an incident only after kInARow observations in a row
  Duration pending_for{};              // it opens an incident only after it has lasted this long
  Grounds grounds = Grounds::kSufficient;  // an incident that has had sufficient grounds keeps them
  std::vector<Pci> cuts_off;               // the GPUs that it makes unusable, if it is about something that they need
  bool can_be_accepted = false;  // of a check of the host: after set-healthy, it is normal until it has ended once
  std::optional<Check> check;    // set for the checks of the host, by their caller
};

struct Verdict {
  enum class Outcome : uint8_t { kNoEvidence, kUnsettled, kClear, kFault };

  Outcome outcome = Outcome::kNoEvidence;
  std::optional<Fault> found;                 // for kFault
  ClosedBy cleared_by = ClosedBy::kObserved;  // for kClear

  // Changes nothing, so an open incident stays open. This is the verdict on anything that could not be read.
  static Verdict no_evidence() { return {}; }
  // Neither well nor faulty. An open incident stays open, and a fault that has yet to last starts its time anew.
  static Verdict unsettled() { return {.outcome = Outcome::kUnsettled}; }
  static Verdict clear(ClosedBy by = ClosedBy::kObserved) { return {.outcome = Outcome::kClear, .cleared_by = by}; }
  static Verdict fault(Fault fault) { return {Outcome::kFault, std::move(fault)}; }
};

// Null if the condition has no open incident.
OpenIncident* find_condition(State& state, const ConditionKey& key);

// Opens, updates or closes the incident of this condition.
void apply_verdict(Context& context, const ConditionKey& key, const Verdict& verdict);

}  // namespace gpuwitness::health
