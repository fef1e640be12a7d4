#pragma once

#include <map>
#include <thread>

#include "model/fact_sink.h"
#include "outputs/common/report_publisher.h"
#include "outputs/device_plugin/conflicting_plugins.h"
#include "outputs/device_plugin/endpoint.h"

namespace gpuwitness::device_plugin {

// Keeps the kubelet's list of devices in step with the report, on a thread of its own, through kubelet restarts.
// Beside another plugin for the same GPUs it does not register, and says so. `options` must outlive it.
class DevicePlugin {
 public:
  DevicePlugin(const Options& options, const FactSink& send_fact, outputs::ReportPublisher& publisher);
  ~DevicePlugin() { stop_.set(); }

 private:
  void run();
  void update(const Report& report);
  Result<std::string> rival(bool any_registered);
  // Gives the problem, if any.
  std::string keep_registered(Duration now);

  const Options& options_;
  SourceStatusReporter source_status_;
  std::shared_ptr<const Report> shown_;
  DeviceList offer_;
  std::map<std::string, Endpoint> endpoints_;
  UnnamedRival unnamed_rival_;
  std::string rival_;
  Duration rival_seen_{};
  std::optional<Duration> in_doubt_since_;  // the kubelet has not said what the other plugins offer
  Duration all_well_at_{};
  outputs::Subscription subscription_;
  os::Event stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::device_plugin
