// Decides which notifications the agent's own reports call for. It does no I/O and reads no clock.
//
// Incidents are grouped into alerts: one for each GPU, and one for the node. A drill has an alert apart from real
// faults. An alert begins with its first incident, and ends when its last has closed. This gathers the evidence about
// each, and alert_state.h decides.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "alerting/alert_state.h"
#include "alerting/store.h"
#include "model/report.h"

namespace gpuwitness::alerting {

// What is remembered of one alert, across restarts too.
struct TrackedAlert {
  std::string id;  // see Notification::alert_id; it stays when the node is renamed
  Subject subject;
  AlertState state;
  std::vector<Incident> incidents;  // the open ones and the closed, each as it was first seen
  bool incomplete = false;          // an incident found no room in `incidents`, so the alert cannot end as "recovered"
};

// For Store::open: tries to decode the agent's alerts and notifications.
Result<> check_agent_item(std::string_view name, std::string_view body);

// Not thread-safe.
class AlertTracker {
 public:
  static constexpr std::string_view kPrefix = "episode/";  // of a TrackedAlert's name in the store
  // Faults come in bursts. Those within this time of the first share its notification.
  static constexpr Duration kBurst = 750ms;

  struct Due {
    std::vector<Notification> notifications;
    Store::Edits edits;  // to be written together with the notifications
    Time next{};         // when to evaluate again even if no report comes
  };

  // `stored` is what earlier edits left under kPrefix. `repeat` is the time between reminders of an unhealthy subject.
  AlertTracker(const std::map<std::string, std::string>& stored, Duration repeat);

  // `closed` is the history of closed incidents, oldest first. The caller may skip reports.
  Due evaluate(const Report& report, const std::vector<Incident>& closed, Time now);
  // If not, only a report with an open or a newly closed incident can call for anything.
  bool has_alerts() const { return !alerts_.empty(); }

 private:
  struct Round;

  std::string add_to_alert(const Incident& incident, Round& round);
  void add_missed_incidents(Round& round);
  bool waits_for_burst(Round& round);
  void evaluate_alerts(Round& round);
  void evaluate_alert(const std::string& key, TrackedAlert& alert, Round& round) const;
  Evidence evidence_for(const TrackedAlert& alert, const std::vector<Incident>& open, const Round& round) const;
  Duration reminder_interval(Health severity) const;

  Duration repeat_;
  std::map<std::string, TrackedAlert> alerts_;  // by the GPU's address or "node", with "/drill" for a drill
  std::optional<Time> burst_began_;
  // The newest closed incident at the previous evaluation. Empty if there was none, and absent before the first.
  std::optional<std::string> last_closed_id_;
};

}  // namespace gpuwitness::alerting
