#include "outputs/device_plugin/device_plugin.h"

#include <algorithm>

#include "platform/os/clock.h"
#include "platform/os/files.h"

namespace gpuwitness::device_plugin {
namespace {

constexpr Duration kCheckEvery = 1s;
constexpr Duration kRetryEvery = 250ms;
constexpr Duration kMinGap = 5ms;  // a storm brings hundreds of reports a second
// A GPU may have failed while the agent was away, and the kernel log says so within moments.
constexpr Duration kMaxWaitForLog = 1s;

}  // namespace

DevicePlugin::DevicePlugin(const Options& options, const FactSink& send_fact, outputs::ReportPublisher& publisher)
    : options_(options), source_status_(std::string(kDevicePluginSource), send_fact), subscription_(publisher) {
  thread_ = std::jthread([this] { run(); });
}

// A resource that has lost its last device stays, with an empty list.
void DevicePlugin::update(const Report& report) {
  offer_ = make_device_list(report, options_);
  const std::string folder = os::join_path(options_.kubelet_dir, "device-plugins");
  for (const auto& [name, resource] : offer_.resources) endpoints_.try_emplace(name, folder, name, options_);
  for (auto& [name, endpoint] : endpoints_) {
    const auto found = offer_.resources.find(name);
    endpoint.set(found == offer_.resources.end() ? Resource{name} : found->second);
  }
}

Result<std::string> DevicePlugin::rival(bool any_registered) {
  const auto is_ours = [&](std::string_view file) {
    return std::ranges::any_of(endpoints_, [&](const auto& entry) { return entry.second.owns(file); });
  };
  const std::string named = named_rival(options_.kubelet_dir, is_ours);
  return !named.empty() || any_registered ? named : unnamed_rival_.find(options_.kubelet_dir, offer_, is_ours);
}

std::string DevicePlugin::keep_registered(Duration now) {
  const bool any_registered =
      std::ranges::any_of(endpoints_, [](const auto& entry) { return entry.second.registered(); });
  const auto found = rival(any_registered);
  in_doubt_since_ = found ? std::nullopt : std::optional(in_doubt_since_.value_or(now));
  // A mere doubt must not keep healthy GPUs away for good.
  if (!found && now - *in_doubt_since_ <= 2 * options_.interval) return found.error().message;
  if (const std::string seen = found.value_or(""); !seen.empty()) {
    rival_ = seen;
    rival_seen_ = now;
  }
  // One that is only restarting must not lose its place. Leaving beside it would take its devices along.
  if (!rival_.empty() && now - rival_seen_ <= 2 * options_.interval) {
    return fmt::format("another plugin offers these GPUs ({}), so {}. Remove that one, or run without --device-plugin.",
                       rival_, any_registered ? "a failed GPU may be handed out" : "this one does not start");
  }
  // When a rival ends, the kubelet drops the resource until someone registers it anew.
  const bool rival_left = !std::exchange(rival_, "").empty();
  std::string problem;
  for (auto& [name, endpoint] : endpoints_) {
    if (!rival_left && endpoint.registered()) continue;
    if (const auto done = endpoint.register_now(); !done) problem = done.error().message;
  }
  return problem;
}

void DevicePlugin::run() {
  const Duration started = os::now().uptime;
  all_well_at_ = started;
  Duration next_check = started;
  for (bool news = true; !stop_.is_set();) {
    const Duration now = os::now().uptime;
    const outputs::View published = subscription_.latest();
    const size_t resources = endpoints_.size();
    if (published.report != shown_) update(*published.report);
    shown_ = published.report;
    const bool log_read = published.report->log_read || now - started >= kMaxWaitForLog;
    if (endpoints_.size() != resources) next_check = now;
    if (log_read && now >= next_check) {
      const std::string problem = keep_registered(now);
      const bool retrying = !problem.empty() && rival_.empty();
      if (!retrying) all_well_at_ = now;
      // A kubelet that restarts is no news.
      if (!retrying || now - all_well_at_ >= options_.interval)
        source_status_.set(problem.empty() ? offer_.problem : problem);
      next_check = os::now().uptime + (retrying ? kRetryEvery : kCheckEvery);
    }
    if (news) os::wait_for_input({stop_.fd()}, kMinGap);
    news = os::wait_for_input({stop_.fd(), subscription_.fd()}, log_read ? next_check - os::now().uptime : kRetryEvery);
  }
}

}  // namespace gpuwitness::device_plugin
