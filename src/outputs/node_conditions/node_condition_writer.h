#pragma once

#include <map>
#include <set>

#include "model/fact_sink.h"
#include "outputs/common/report_publisher.h"
#include "outputs/node_conditions/announcements.h"
#include "outputs/node_conditions/options.h"
#include "platform/kube_api/api_client.h"
#include "platform/os/worker.h"

namespace gpuwitness::node_conditions {

// Writes conditions and Events to the API server from a thread of its own, and keeps kured's reboot file. It works from
// the latest report, so nothing piles up while the server is away. The destructor waits for a request in progress.
class NodeConditionWriter {
 public:
  NodeConditionWriter(const Options& options, const FactSink& send_fact, outputs::ReportPublisher& publisher);

 private:
  // A condition as the server has it.
  struct StoredCondition {
    Condition condition;
    std::string transition_time;
    std::string heartbeat_time;
  };
  enum class Backlog : bool { kNone, kMoreEvents };

  void run();
  // The uptime at which the conditions are due again, if no report comes first.
  Duration conditions_due_at(const Result<>& last_write) const;

  Result<> write_conditions(const Report& report, Duration now);
  bool should_hold_back(const Condition& condition, const Report& report, Duration now) const;
  // Without `listed`, the annotation stays as it is.
  Result<> patch_status(const std::vector<Condition>& conditions,
                        const std::optional<std::vector<kube_api::ListedGpu>>& listed, const Report& report);
  // Sends a request that the server answers with the Node, and learns from that answer.
  Result<> call_and_read_node(const kube_api::ApiClient::Request& request);
  Result<> follow_reboot_request(const net::HttpResponse& node);
  void send_inherited_faults(const Report& report);

  Result<Backlog> write_events(const outputs::View& view);

  Options options_;
  kube_api::ApiClient api_;
  kube_api::ApiClient event_api_;  // backs off by itself, as a site may grant one right and not the other
  FactSink send_fact_;
  SourceStatusReporter source_status_;
  Duration started_at_;  // an uptime

  std::optional<std::map<std::string, StoredCondition>> stored_;  // by type; none: the Node must be read first
  std::vector<Condition> last_written_;
  std::vector<kube_api::ListedGpu> last_listed_;  // in the annotation
  std::set<std::string> raised_types_;            // the conditions that this process has set to True
  Duration next_heartbeat_{};                     // an uptime
  bool inherited_faults_sent_ = false;

  bool reboot_requested_ = false;
  Result<> reboot_file_result_;  // a failure is reported, and holds up no condition

  std::set<std::string> posted_events_;  // by name
  outputs::Subscription subscription_;
  os::Worker worker_;
};

}  // namespace gpuwitness::node_conditions
