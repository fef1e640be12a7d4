// Turns the alerts that Alertmanager or Nightingale sends into notifications. It does no I/O and reads no clock: it
// says what to look up in Prometheus, and is given the facts when they come.
//
// A "resolved" is never believed, since a rule also stops firing when its node falls silent. It only makes the gateway
// look, and alerting/alert_state.h decides from what that shows.
#pragma once

#include <map>
#include <set>

#include "alerting/store.h"
#include "apps/gateway/alerts/evidence.h"
#include "apps/gateway/prometheus/promql.h"

namespace gpuwitness::gateway {

// Not thread-safe.
class AlertTracker {
 public:
  // Of names in the store.
  static constexpr std::string_view kPrefix = "case/";
  static constexpr std::string_view kRetiredPrefix = "retired/";

  struct Settings {
    ClusterLabels cluster_labels;
    Duration repeat = 30min;   // between reminders
    Duration store_lag = 90s;  // how long Prometheus may take to show what an alert's rule has seen
  };

  struct Job {
    Lookup lookup;
    std::vector<std::string> keys;  // of the alerts that wait for it
  };

  using Stored = std::map<std::string, std::string>;
  // `alerts` and `retired` are what earlier edits left under the two prefixes.
  AlertTracker(Settings settings, const Stored& alerts, const Stored& retired);

  void receive(const Delivery& delivery, Time now);
  void retire(const RetiredNode& node);

  // The lookups to start now. Each must come back through evaluate(), in any order.
  std::vector<Job> due_jobs(Time now);
  std::vector<alerting::Notification> evaluate(const Job& job, Facts facts, Time now);
  // All that has changed since the last call, to be written together with the notifications.
  alerting::Store::Edits take_edits(Time now);

  // The keys of the alerts that are not over.
  std::vector<std::string_view> open_keys() const;
  // The clusters in which a node of this name has such an alert.
  std::vector<Cluster> clusters_of(const std::string& node) const;
  const std::multimap<std::string, RetiredNode>& retired() const { return retired_; }

 private:
  enum class Progress : uint8_t {
    kDue,  // something has changed
    kWaiting,
    kUnderWay,
    kOutdated,  // under way, and a webhook has changed the alert since
  };

  // An alert, and where its lookups stand. Only the alert is stored.
  struct Entry {
    TrackedAlert tracked;
    Progress progress = Progress::kDue;
    Time checked_at{};
    bool needs_closings = false;
    // How many nodes may share its lookup. It shrinks with each that times out, until the slow node is alone.
    size_t max_nodes = kMaxNodesInQuery;

    bool is_under_way() const { return progress == Progress::kUnderWay || progress == Progress::kOutdated; }
    void mark_changed() { progress = is_under_way() ? Progress::kOutdated : Progress::kDue; }
  };
  struct NodeAlerts;

  void receive_alert(const Alert& alert, const Delivery& delivery, bool is_repeat, Time now);
  bool is_due(const Entry& entry, Time now) const;
  std::vector<NodeAlerts> due_nodes(Time now);
  void add_to_job(Job& job, const NodeAlerts& node, Time now);
  std::optional<alerting::Notification> evaluate_entry(const std::string& key, Entry& entry, const SortedFacts& facts,
                                                       Time now);
  bool is_broken(const Alert& alert) const;
  bool has_expired(const TrackedAlert& tracked, Time now) const;

  Settings settings_;
  std::map<std::string, Entry> entries_;
  std::multimap<std::string, RetiredNode> retired_;  // by the node's name
  size_t jobs_under_way_ = 0;
  std::set<std::string> touched_keys_;         // since take_edits()
  std::map<std::string, uint64_t> checksums_;  // of each alert's JSON, as it was last given to the store
  alerting::Store::Edits retirement_edits_;
};

}  // namespace gpuwitness::gateway
