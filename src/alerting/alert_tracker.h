// Which notifications the agent's own reports call for. It does no I/O and reads no clock.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "alerting/notification.h"
#include "alerting/store.h"
#include "model/report.h"

namespace gpuwitness::alerting {

// The trouble of one GPU, or of the node, from its first incident to the close of its last. Drills have their own.
struct AlertState {
  Subject subject;
  bool drill = false;
  Time since{};
  std::vector<Incident> incidents;  // all that were open in it, as last seen open
  Health notified_severity = Health::kHealthy;
  Action notified_action = Action::kNone;
  Time last_notified_at{};
  bool incomplete = false;  // an incident found no room in the list, so the episode's end proves nothing
};

// For Store::open: tries to decode the agent's episodes and notifications.
Result<> check_agent_item(std::string_view name, std::string_view body);

class AlertTracker {
 public:
  static constexpr std::string_view kPrefix = "episode/";
  // Faults come in bursts. Those within this time of the first share its notification.
  static constexpr Duration kBurst = 750ms;

  struct Due {
    std::vector<Notification> notifications;
    Store::Edits edits;
    Time next{};  // when to look again even if no report comes
  };

  // `stored` is what earlier edits left under kPrefix.
  AlertTracker(const std::map<std::string, std::string>& stored, Duration repeat);

  Due look(const Report& report, const std::vector<Incident>& closed, Time now);

 private:
  // Gives the key of its episode.
  std::string enter(const Incident& incident, const Report& report, const std::vector<Incident>& closed,
                    std::set<std::string>& changed);
  void enter_unseen(const Report& report, const std::vector<Incident>& closed, std::set<std::string>& changed);

  Duration repeat_;
  std::map<std::string, AlertState> episodes_;
  std::optional<Time> burst_began_;
  std::optional<std::string> last_closed_;  // the newest at the previous look
};

}  // namespace gpuwitness::alerting
