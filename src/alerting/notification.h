// What the person on call is told, before it has a language or a channel. Plain values: nothing here blocks.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/incident.h"

namespace gpuwitness::alerting {

enum class NotificationType : uint8_t {
  kFiring,
  kReminder,
  kRecovered,  // there is evidence of repair
  kClosed,     // by an operator, by expiry or without a record: never called a repair
  kStillDegraded,
  kContactLost,  // the alert ended, and nothing says how the GPU is
  kContactBack,  // a silent agent answers again
  kDrillEnded,
  kRetired,  // the node is no longer watched under this name; nothing is said of its GPUs
  kEnded,    // an alert that is not about health has stopped firing
  kAcknowledged,
};
constexpr auto names_of(NotificationType) {
  return name_list("firing", "reminder", "recovered", "closed", "still_degraded", "contact_lost", "contact_back",
                   "drill_ended", "retired", "ended", "acknowledged");
}
// Whether it is the last notification of its alert.
bool is_final(NotificationType type);

enum class Topic : uint8_t {
  kHealth,  // of a GPU, a node or its agent
  kOther,   // such as the controller, the outbox, or a rule that names no node
};
constexpr auto names_of(Topic) { return name_list("health", "other"); }

// Why a node is no longer watched.
struct Retirement {
  enum class Cause : uint8_t { kOperator, kRenamed, kScaledDown };
  Cause cause = Cause::kOperator;
  Time at{};
  std::string by;  // the operator, and their note
  std::string note;
  std::string new_name;
};
constexpr auto names_of(Retirement::Cause) { return name_list("operator", "renamed", "scaled_down"); }

// A GPU, or with neither an address nor an index, the node.
struct Subject {
  std::optional<Pci> pci;
  std::optional<int> index;
  std::string uuid;

  bool is_node() const { return !pci && !index && uuid.empty(); }
  bool same_gpu(const Subject& other) const {
    if (pci && other.pci) return pci == other.pci;
    return !uuid.empty() && !other.uuid.empty() ? uuid == other.uuid : index && index == other.index;
  }
};

// One GPU of the node, with what a reboot would hit.
struct GpuLine : Subject {
  std::vector<std::string> work;
};

struct OwnerShare {
  std::string owner;  // "Deployment ml/train"
  int on_node = 0;
  std::optional<int> in_cluster;
};

// All text is sanitized, and none is trusted.
struct Notification {
  NotificationType type = NotificationType::kFiring;
  std::string node;  // empty if the alert is about none
  std::vector<Subject> subjects;
  Health severity = Health::kUnhealthy;
  bool drill = false;
  bool replay = false;
  Time since{};
  Time at{};
  std::vector<Incident> incidents;  // open ones, and closed ones with `closed_by`
  std::string alert;                // from the gateway: the name of the rule that fired
  std::string alert_summary;        // the rule's own summary, for when no incident is known
  bool readings_move = false;       // the gateway's evidence where there is no agent
  bool details_missing = false;     // Prometheus did not answer
  std::vector<GpuLine> gpus;
  std::vector<OwnerShare> owners;
  std::vector<Incident> unproven;  // still degraded: the earlier faults that ended without evidence of repair
  std::string cluster;             // from the gateway: the values of the node's cluster labels
  Topic topic = Topic::kHealth;
  std::string alert_id;                // the same in all notifications of one alert; of the first, after a merge
  std::vector<Incident> other_faults;  // the worst incident of each other GPU of the node that is unhealthy
  bool name_is_shared = false;         // more than one machine reports under this name
  bool has_no_agent = false;           // the node is seen through dcgm-exporter alone
  std::optional<Retirement> retirement;
  std::vector<Hold> holds;             // of the node's GPUs
  std::vector<Subject> awaiting_test;  // the node's GPUs that are out of service until they pass a load test
  std::vector<std::string> channels;   // the names of those that get it; empty for all. Not stored
};

// "gpu-17", or in a cluster "prod/gpu-17".
inline std::string full_name(const std::string& cluster, const std::string& node) {
  return cluster.empty() || node.empty() ? cluster + node : cluster + "/" + node;
}

// For Notification::alert_id, from any text that only this alert has.
std::string make_alert_id(std::string_view key);

// Of a node's open incidents, the worst of each GPU but `subject` that is unhealthy. Drills are left out.
std::vector<Incident> faults_of_other_gpus(const std::vector<Incident>& incidents, const Subject& subject);

// Whether it is a real fault that was closed by hand or by time. A cancelled notice has ended properly.
bool may_be_unrepaired(const Incident& closed);
// The type of an alert's last notification, going by what closed its incidents.
NotificationType closing_type(const std::vector<Incident>& closed, bool drill);

// Notifications of the same type about one node become one, in the place of the first.
std::vector<Notification> merged_by_node(std::vector<Notification> notifications);

}  // namespace gpuwitness::alerting
