#pragma once

#include <map>

#include "model/fact_sink.h"
#include "outputs/common/report_publisher.h"
#include "outputs/device_plugin/conflicting_plugins.h"
#include "outputs/device_plugin/container_runtime.h"
#include "outputs/device_plugin/endpoint.h"
#include "platform/os/worker.h"

namespace gpuwitness::device_plugin {

// Keeps the kubelet's list of devices in step with the report, on a thread of its own, through kubelet restarts.
// While another plugin advertises the same GPUs it does not register, and reports that as its problem. `options` must
// outlive it. The destructor waits for a call to the kubelet that is in progress.
class DevicePlugin {
 public:
  DevicePlugin(const Options& options, const FactSink& send_fact, outputs::ReportPublisher& publisher);

 private:
  void run();
  void update_endpoints(const Report& report, Duration now);
  // Registers what is not registered, reports how that went, and sets `next_check_at_`.
  void check_registration(Duration now);
  Result<> keep_registered(Duration now);
  // NVIDIA's plugin waits for the same toolkit, and must have the time to show itself.
  bool is_toolkit_too_new(Duration now, Duration grace_period) const;
  // Describes a conflicting plugin; empty if there is none. It fails if the kubelet does not say.
  Result<std::string> find_conflict(bool any_registered);

  const Options& options_;
  SourceStatusReporter source_status_;
  std::shared_ptr<const Report> listed_report_;  // the one that `device_list_` was made from
  ContainerRuntime runtime_;
  DeviceList device_list_;
  std::map<std::string, Endpoint> endpoints_;  // by resource

  // All times are uptimes.
  ConflictByDevices conflict_by_devices_;
  std::string conflict_;  // kept for a grace period after it was last seen
  Duration conflict_seen_at_{};
  std::optional<Duration> conflict_unknown_since_;
  std::optional<Duration> toolkit_awaited_at_;  // when it last was
  Duration next_check_at_{};
  Duration next_refresh_at_{};  // of `runtime_`
  Duration last_settled_at_{};  // the last check that needed no retry

  outputs::Subscription subscription_;
  os::Worker worker_;
};

}  // namespace gpuwitness::device_plugin
