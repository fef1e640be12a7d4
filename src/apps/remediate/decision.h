// What the controller does next with a node, and why. These functions are pure; Controller carries their answer out.
#pragma once

#include <string_view>

#include "apps/remediate/node.h"
#include "apps/remediate/options.h"

namespace gpuwitness::remediate {

// A node that fails again after this many returns to service within a day is parked, and not rebooted.
constexpr size_t kMaxReturnsPerDay = 3;

// A fault of the whole fleet must have time to show on all its nodes before the first is touched.
constexpr int kSettlingIntervals = 4;

enum class Move : uint8_t {
  kWait,
  kBegin,           // cordon it, and enter kDraining
  kDrain,           // evict its pods; once they are gone, enter kRebooting
  kReboot,          // have it rebooted, and watch the deadline
  kTestAndReturn,   // run the test Job, if there is one; once that passes, return the node to service
  kForgetReleased,  // a node that a person took over is well again
  kGiveUp,          // enter kStuck
  kReleaseUncordoned,
  kReleaseExcluded,
  kParkLabelled,  // these three enter kInspection
  kParkBrokenHardware,
  kParkRepeatFailure,
};

struct Decision {
  Move move = Move::kWait;
  std::string_view why;  // for the debug log
};

// What a decision depends on, besides the node.
struct Situation {
  const Options& options;
  Time now{};
  bool breaker_open = false;
};

// Whether its agent has confirmed its conditions within the last ten minutes.
bool has_recent_heartbeat(const Node& node, Time now);

// For a node without a remediation: kBegin if one is due, and otherwise kWait. The breaker and the budget, which can
// still hold it back, are the controller's.
Decision decide_whether_due(const Node& node, const Situation& situation);

// For a node with a remediation.
Decision decide_next_move(const Node& node, const Situation& situation);

}  // namespace gpuwitness::remediate
