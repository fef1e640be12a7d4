#include "outputs/device_plugin/device_plugin.h"

#include <algorithm>

#include "platform/os/clock.h"
#include "platform/os/files.h"

namespace gpuwitness::device_plugin {
namespace {

constexpr Duration kCheckInterval = 1s;
constexpr Duration kRetryInterval = 250ms;
constexpr Duration kMinGap = 5ms;  // between two reports, of which a storm brings hundreds a second
// The first registration waits for the kernel log, which shows within moments if a GPU failed while no agent ran.
constexpr Duration kMaxWaitForLog = 1s;

}  // namespace

DevicePlugin::DevicePlugin(const Options& options, const FactSink& send_fact, outputs::ReportPublisher& publisher)
    : options_(options),
      source_status_(std::string(kDevicePluginSource), send_fact),
      runtime_(options),
      subscription_(publisher) {
  worker_.start([this] { run(); });
}

void DevicePlugin::run() {
  const Duration started_at = os::now().uptime;
  last_settled_at_ = started_at;
  while (!worker_.should_stop()) {
    const Duration now = os::now().uptime;
    const std::shared_ptr<const Report> report = subscription_.latest().report;
    const bool is_new = report != listed_report_;
    const bool is_refresh_due = now >= next_refresh_at_;
    if (is_refresh_due) {
      runtime_.refresh(now);
      next_refresh_at_ = now + kCheckInterval;
    }
    if (is_new || is_refresh_due) update_endpoints(*report, now);
    listed_report_ = report;
    const bool may_register = report->log_read || now - started_at >= kMaxWaitForLog;
    if (may_register && now >= next_check_at_) check_registration(now);
    if (is_new) worker_.sleep(kMinGap);
    worker_.wait(may_register ? next_check_at_ - os::now().uptime : kRetryInterval, subscription_.fd());
  }
}

// A resource that has lost its last device stays, with an empty list.
void DevicePlugin::update_endpoints(const Report& report, Duration now) {
  device_list_ = make_device_list(report, options_);
  if (report.log_read) runtime_.generate_if_needed(device_list_, report, now);
  runtime_.apply(device_list_);
  for (const auto& [name, resource] : device_list_.resources) {
    if (endpoints_.contains(name)) continue;
    endpoints_.try_emplace(name, os::join_path(options_.kubelet_dir, "device-plugins"), name, options_);
    next_check_at_ = {};  // a new resource is registered at once
  }
  for (auto& [name, endpoint] : endpoints_) {
    const auto found = device_list_.resources.find(name);
    endpoint.set(found == device_list_.resources.end() ? Resource{name} : found->second);
  }
}

void DevicePlugin::check_registration(Duration now) {
  const Result<> registered = keep_registered(now);
  const bool should_retry = !registered && conflict_.empty();
  if (!should_retry) last_settled_at_ = now;
  // A failure is reported only once it has lasted, since a kubelet that restarts is normal.
  if (!should_retry || now - last_settled_at_ >= options_.interval)
    source_status_.set(registered ? device_list_.problem : registered.error().message);
  next_check_at_ = os::now().uptime + (should_retry ? kRetryInterval : kCheckInterval);
}

bool DevicePlugin::is_toolkit_too_new(Duration now, Duration grace_period) const {
  return toolkit_awaited_at_ && now - *toolkit_awaited_at_ <= grace_period;
}

Result<> DevicePlugin::keep_registered(Duration now) {
  const Duration grace_period = 2 * options_.interval;
  const bool any_registered =
      std::ranges::any_of(endpoints_, [](const auto& entry) { return entry.second.registered(); });
  if (!runtime_.toolkit_problem().empty()) toolkit_awaited_at_ = now;
  if (!any_registered && is_toolkit_too_new(now, grace_period)) return {};
  const Result<std::string> found = find_conflict(any_registered);
  if (found) {
    conflict_unknown_since_.reset();
  } else {
    conflict_unknown_since_ = conflict_unknown_since_.value_or(now);
    // After the grace period it goes on, as a kubelet that never says must not keep healthy GPUs away for good.
    if (now - *conflict_unknown_since_ <= grace_period) return propagate(found);
  }
  if (found && !found->empty()) {
    conflict_ = *found;
    conflict_seen_at_ = now;
  }
  // The grace period keeps the place of a plugin that is only restarting. Endpoints that are registered already stay
  // so: if they left, the kubelet would drop the other plugin's devices too.
  if (!conflict_.empty() && now - conflict_seen_at_ <= grace_period) {
    return fail("another plugin offers these GPUs ({}), so {}. Remove that one, or run without --device-plugin.",
                conflict_, any_registered ? "a failed GPU may be handed out" : "this one does not start");
  }
  // When the other plugin ends, the kubelet drops the resource until someone registers it anew.
  const bool conflict_has_ended = !conflict_.empty();
  conflict_.clear();
  Result<> result;
  for (auto& [name, endpoint] : endpoints_) {
    if (endpoint.registered() && !conflict_has_ended) continue;
    if (auto registered = endpoint.register_now(); !registered) result = std::move(registered);
  }
  return result;
}

Result<std::string> DevicePlugin::find_conflict(bool any_registered) {
  const auto is_own = [&](std::string_view file) {
    return std::ranges::any_of(endpoints_, [&](const auto& entry) { return entry.second.owns(file); });
  };
  std::string socket = find_conflict_by_socket_name(options_.kubelet_dir, is_own);
  if (!socket.empty() || any_registered) return socket;
  return conflict_by_devices_.find(options_.kubelet_dir, device_list_, is_own);
}

}  // namespace gpuwitness::device_plugin
