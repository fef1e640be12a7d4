#pragma once

#include <deque>
#include <map>
#include <optional>

#include "base/document.h"
#include "base/result.h"
#include "catalog/catalog.h"
#include "catalog/thresholds.h"

namespace gpuwitness::catalog {

// The times of the latest events of each code that the policy gives a repeat threshold.
using RepeatWindows = std::map<EventKey, std::deque<Duration>>;

// How the site's policy overrides the class or action of one code, kind or reason.
struct Override {
  std::optional<EventClass> event_class;
  std::optional<Action> action;
  size_t repeats = 1;  // it applies from this many events on one device ...
  Duration within{};   // ... in this time
};

// A sign of wear counts from this many in this time. Zero turns it off.
struct WearLimit {
  double count = 0;
  Duration within{};
};

struct Policy {
  std::map<std::pair<Kind, int>, Override> overrides;
  std::map<std::string, Override, std::less<>> by_name;  // of a reason, or of a kind without codes
  std::array<WearLimit, names_of(Wear{}).size()> wear = {
      {{4, 7 * 24h}, {10000, 24h}, {10000, 24h}, {5, 30 * 24h}, {5, 24h}}};
  Thresholds thresholds;
};

// An error names the line, the wrong key or value, and the nearest right one.
Result<Policy> read_policy(const Document& document);

// The entry for the reason, or else for the kind. Null if there is none.
const Override* find_override(Kind kind, std::string_view reason, const Policy& policy);

// The class and action of one event. `scan` and the agent both ask here, and nowhere else.
// `windows` remembers recent events for the repeat thresholds, by `event.at.uptime`.
Judgement judge(const KernelEvent& event, const Policy& policy, RepeatWindows& windows);

// The judgement of `event` once any repeat threshold is met.
Judgement judge_in_full(const KernelEvent& event, const Policy& policy);

}  // namespace gpuwitness::catalog
