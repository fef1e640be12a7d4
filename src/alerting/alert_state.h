// The life of one alert, for the agent and the gateway alike. next() is pure: it does no I/O and reads no clock.
//
//   pending ──► firing ──────────────────────► over
//      ▲        │    ▲  reminder, worse,        ▲   recovered, closed, drill ended, retired
//      │        ▼    │  still degraded, ack     │
//      │      contact lost ─────────────────────┤
//      │                                        │
//   unconfirmed ────────────────────────────────┘   a late copy of an old alert: no notification
//
// Bad news is believed from any source. Good news needs a complete answer about the subject, and "recovered" also a
// record of repair for each incident.
#pragma once

#include <optional>
#include <vector>

#include "alerting/notification.h"

namespace gpuwitness::alerting {

enum class Phase : uint8_t {
  kPending,      // nobody has been told yet
  kUnconfirmed,  // likewise, and it may be a late copy of an alert whose end has been told
  kFiring,
  kContactLost,  // the latest notification said that nothing is known
  kOver,
};
constexpr auto names_of(Phase) { return name_list("pending", "unconfirmed", "firing", "contact_lost", "over"); }

struct AlertState {
  Phase phase = Phase::kPending;
  // As the latest notification said. Before the first, the worst that is known.
  Health severity = Health::kDegraded;
  Action action = Action::kNone;
  bool drill = false;
  Time since{};
  Time notified_at{};
  std::optional<Time> acknowledged_at;  // of the latest acknowledgement that has been told
  std::optional<Time> unknown_since;    // no rule holds it up, and nothing has said how the subject is
  std::vector<Incident> unproven;       // real faults that ended without evidence of repair

  bool was_notified() const { return phase == Phase::kFiring || phase == Phase::kContactLost; }
};

// What came of asking how the subject is.
enum class Finding : uint8_t {
  kFailed,   // there was no answer
  kPartial,  // part of the data is missing, so the subject may be worse than the answer shows
  kNothing,  // the answer is complete, and says nothing new about the subject
  kFound,
};
constexpr auto names_of(Finding) { return name_list("failed", "partial", "nothing", "found"); }

// How the alert's incidents ended.
struct Closings {
  std::vector<Incident> recorded;    // each with what closed it
  std::vector<Incident> unrecorded;  // real faults that are no longer open, and of whose end there is no record
  bool has_gap = false;              // there were more incidents than these
};

struct Evidence {
  Finding finding = Finding::kFailed;
  Health observed = Health::kHealthy;  // the worst that the answer shows, so healthy if it shows nothing
  Health alerted = Health::kHealthy;   // the worst of the alert rules that fire; the agent has none
  Action action = Action::kNone;       // what the worst open incidents need
  std::optional<bool> is_drill;        // whether those are all drills, if that is known
  std::vector<Incident> open;          // the open incidents, or else the last that were known

  // The answer is older than the alert, and a later one will have the details.
  bool is_behind = false;
  bool is_reminder_due = false;
  // A node's alert may be a demand for a reboot. Its end is no good news while the GPU behind it is still broken.
  bool has_unhealthy_gpu_behind_it = false;
  // How long nothing may be known before the notification says so. Absent: it never does.
  std::optional<Duration> patience;

  // They can be costly to read, so they may be left out until a step needs them.
  std::optional<Closings> closings;
  // For an alert that has no incidents behind it: the type of its last notification. It needs no closings.
  std::optional<NotificationType> ends_as;
  bool is_retired = false;  // the node is no longer watched under this name
};

struct Step {
  AlertState state;
  // If one is due. The caller adds whom it is about, and when.
  std::optional<Notification> notification;
  bool needs_closings = false;  // call next() again with them
};

// One step gives at most one notification. A fault that is already over when it is first told takes two.
Step next(AlertState state, const Evidence& evidence, Time now);

// Adds to `state.unproven`. next() does so too; a caller whose records do not last calls it while it has them.
void remember_unproven(AlertState& state, const Closings& closings);

// The worst severity of some incidents, and what is true of those that have it.
struct Urgency {
  Health severity = Health::kHealthy;
  Action action = Action::kNone;  // the heaviest
  bool is_drill = false;
};
Urgency urgency_of(const std::vector<Incident>& incidents);

// Nothing unless each of the worst incidents is acknowledged. Otherwise `at` is that of the latest acknowledgement, and
// `until` is when the first runs out.
std::optional<OperatorNote> acknowledgement_of(const std::vector<Incident>& incidents, Time now);

}  // namespace gpuwitness::alerting
