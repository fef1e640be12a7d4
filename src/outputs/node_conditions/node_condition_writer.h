#pragma once

#include <map>
#include <set>
#include <thread>

#include "model/fact_sink.h"
#include "outputs/common/report_publisher.h"
#include "outputs/node_conditions/announcements.h"
#include "outputs/node_conditions/options.h"
#include "platform/kube_api/api_client.h"

namespace gpuwitness::node_conditions {

// Writes conditions and Events to the API server from a thread of its own. It works from the latest report, so
// nothing piles up while the server is away.
class NodeConditionWriter {
 public:
  NodeConditionWriter(const Options& options, const FactSink& send_fact, outputs::ReportPublisher& publisher);
  ~NodeConditionWriter() { stop_.set(); }

 private:
  struct Written {
    Condition condition;
    std::string since;
    std::string heartbeat;
  };

  void run();
  Result<> take_node(const Result<net::HttpResponse>& response);
  void hand_over_faults(const Report& report);
  Result<> write_conditions(const Report& report, Duration now);
  // Whether more are waiting.
  Result<bool> write_events(const outputs::View& published);

  kube_api::ApiClient api_;
  kube_api::ApiClient event_api_;  // backs off by itself, as a site may grant one right and not the other
  FactSink send_fact_;
  SourceStatusReporter source_status_;
  bool faults_handed_over_ = false;
  Duration started_;
  Duration interval_;
  std::string reboot_file_;
  std::string boot_;
  bool reboot_asked_ = false;
  Result<> reboot_file_kept_;  // a failure holds up no condition
  std::optional<std::map<std::string, Written>>
      written_;  // the node's conditions, by type, as the server last gave them
  std::vector<Condition> told_;
  std::set<std::string> raised_;  // the types that this run has found True
  Duration next_heartbeat_{};
  std::set<std::string> sent_;
  outputs::Subscription subscription_;
  os::Event stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::node_conditions
