#pragma once

#include <future>

#include "outputs/device_plugin/cdi_specs.h"
#include "outputs/device_plugin/device_list.h"
#include "platform/os/event.h"
#include "platform/os/subprocess.h"

namespace gpuwitness::device_plugin {

// Finds out how the node's container runtime can give each device to a pod, and has nvidia-ctk write a CDI
// specification where one is missing. Nothing here waits for that program, which can hang in the driver. `options` must
// outlive it. Not thread-safe.
class ContainerRuntime {
 public:
  explicit ContainerRuntime(const Options& options) : options_(options), specs_(options.host_root) {}
  ~ContainerRuntime() { stop_.set(); }

  // Looks at the node's files again. Call it about once a second, and before the first apply().
  void refresh(Duration uptime);
  // Why no pod can use any GPU; empty if one may.
  const std::string& toolkit_problem() const { return toolkit_problem_; }
  // Gives each resource its strategies, and each device its CDI name. A device that no pod could use becomes
  // unhealthy, and the list's problem says why.
  void apply(DeviceList& list) const;
  // Starts nvidia-ctk if `list` lacks a specification, or has one that was made for an earlier driver. `list` is as
  // make_device_list() gave it.
  void generate_if_needed(const DeviceList& list, const Report& report, Duration uptime);

 private:
  // Of the devices that are in service.
  struct Needs {
    std::set<std::string> indexes;
    std::set<std::string> uuids;  // of those that need a specification
    bool uses_own_spec = false;
  };

  Needs needs_of(const DeviceList& list) const;
  // Empty if no specification has the device.
  std::string cdi_name_of(const Resource& resource, const Device& device) const;
  std::string why_without_spec() const;
  // Empty if there is no nvidia-ctk. `indexes` are those of the devices that are in service.
  std::vector<os::Job> ctk_jobs(const Report& report, const std::set<std::string>& indexes) const;
  // Runs on a thread of its own. It tries each job until one works.
  Result<> run_ctk(const std::vector<os::Job>& jobs);

  const Options& options_;
  CdiSpecs specs_;

  std::string toolkit_problem_;
  bool toolkit_was_validated_ = false;
  bool toolkit_was_installed_ = false;
  std::string last_validation_;
  std::set<ListStrategy> strategies_;
  std::set<std::string> cdi_devices_;

  std::string generated_for_;        // the driver of the last run
  std::set<std::string> tried_for_;  // the UUIDs that lacked a specification then
  Duration retry_at_{};              // an uptime
  std::optional<Result<>> last_run_;
  os::Event stop_;
  os::Subprocess subprocess_{stop_.fd()};
  std::future<Result<>> running_;  // last, as its destructor waits for the thread
};

}  // namespace gpuwitness::device_plugin
