// What each kernel event means, before the site's policy.
#pragma once

#include <string>
#include <string_view>

#include "catalog/reason.h"
#include "model/event.h"
#include "model/incident.h"

namespace gpuwitness::catalog {

struct Entry {
  int code;
  EventClass event_class;
  Action action;
  std::string_view mnemonic;
  std::string_view meaning;
};

// The row of an Xid or SXid; null for a code that the tables lack.
const Entry* find(Kind kind, int code);

struct Judgement {
  EventClass event_class = EventClass::kWarning;
  Action action = Action::kNone;

  auto operator<=>(const Judgement&) const = default;
};

// By the table and by what the line says of itself. An unknown code is a warning.
Judgement classify(const KernelEvent& event);

// Its symptom, what an Xid 154 asks for, or else its kind.
Reason reason_of(const KernelEvent& event);

// For the incident of a kernel line: whether its remedy can be carried out and leave no evidence, as a reset or a new
// cable does. The remedy must then name set-healthy.
bool needs_operator_to_close(const Incident& incident);

// What else is worth knowing about a code, and why its class differs from NVIDIA's where it does; empty for most.
std::string_view note(Kind kind, std::optional<int> code);

}  // namespace gpuwitness::catalog
