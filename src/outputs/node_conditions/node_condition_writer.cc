#include "outputs/node_conditions/node_condition_writer.h"

#include <algorithm>

#include "base/json_text.h"
#include "outputs/node_conditions/reboot_file.h"
#include "platform/os/clock.h"

namespace gpuwitness::node_conditions {
namespace {

constexpr Duration kHeartbeat = 2min;
constexpr Duration kMinGap = 100ms;
// An agent that has just started cannot tell yet, which is no news.
constexpr Duration kSettling = 1min;
// A change of condition must not wait behind a long list.
constexpr int kEventsAtOnce = 8;

struct WireCondition : Condition {
  std::string since;
  std::string heartbeat;
};
template <class F>
void fields(WireCondition& v, F& f) {
  f("type", v.type);
  f("status", v.status);
  f("reason", v.reason);
  f("message", v.message);
  f("lastTransitionTime", v.since);
  f("lastHeartbeatTime", v.heartbeat);
}

struct Node {
  struct Status {
    std::vector<WireCondition> conditions;
  } status;
};
template <class F>
void fields(Node::Status& v, F& f) {
  f("conditions", v.conditions);
}
template <class F>
void fields(Node& v, F& f) {
  f("status", v.status);
}

std::string status_path(const Report& report) {
  return fmt::format("/api/v1/nodes/{}/status", net::percent_encoded(report.node));
}

}  // namespace

NodeConditionWriter::NodeConditionWriter(const Options& options, const FactSink& send_fact,
                                         outputs::ReportPublisher& publisher)
    : api_(options.api),
      event_api_(options.api),
      send_fact_(send_fact),
      source_status_("kube_api", send_fact),
      started_(os::now().uptime),
      interval_(options.interval),
      reboot_file_(options.reboot_file),
      boot_(options.boot),
      subscription_(publisher) {
  thread_ = std::jthread([this] { run(); });
}

Result<> NodeConditionWriter::take_node(const Result<net::HttpResponse>& response) {
  if (!response) return propagate(response);
  const auto node = from_json_text<Node>(response->body);
  if (!node) return api_.unreadable(node.error().message);
  if (!reboot_file_.empty()) {
    std::string asked;
    auto read = api_.read(*response, [&](const Json& json) {
      asked = json.value("/metadata/annotations"_json_pointer, Json::object())
                  .value(std::string(kube_api::kRebootAnnotation), "");
    });
    if (!read) return read;
    reboot_asked_ = !asked.empty() && asked == boot_;
    reboot_file_kept_ = keep_reboot_file(reboot_file_, reboot_asked_);
  }
  written_.emplace();
  for (const WireCondition& one : node->status.conditions)
    (*written_)[one.type] = {static_cast<const Condition&>(one), one.since, one.heartbeat};
  return {};
}

// Once the log and the GPUs have been read, so that a fault which they still show is not opened twice.
void NodeConditionWriter::hand_over_faults(const Report& report) {
  const bool has_looked = std::ranges::any_of(
      report.sources, [](const SourceReport& source) { return source.name == "nvidia_smi" || source.name == "sysfs"; });
  const Moment now = os::now();
  const bool waited_enough = now.uptime - started_ >= kSettling;
  if (faults_handed_over_ || !((report.log_read && has_looked) || report.certain || waited_enough)) return;
  InheritedFaults faults;
  for (const auto& [type, written] : *written_) {
    std::string_view heartbeat = written.heartbeat;
    const bool renewed_since_boot = consume_time(heartbeat).value_or(now.wall) >= now.wall - now.uptime;
    if (auto fault = inherited_fault(written.condition, renewed_since_boot, report))
      faults.all.push_back(std::move(*fault));
  }
  send_fact_(std::move(faults));
  faults_handed_over_ = true;
}

// The server never sets lastTransitionTime, and NodeHealthCheck counts from it: it changes with the status, and only
// then.
Result<> NodeConditionWriter::write_conditions(const Report& report, Duration now) {
  if (!written_) {
    if (auto read = take_node(api_.call({.path = status_path(report)})); !read) return read;
  }
  if (report.awaits_inherited_faults) hand_over_faults(report);
  std::vector<Condition> wanted = conditions_of(report);
  std::erase_if(wanted, [&](const Condition& one) {
    const bool no_gpu_node = report.gpus.empty() && !written_->contains(one.type);
    // An earlier agent knew of a fault that this one has no record of, and no evidence against.
    const bool inherited = written_->contains(one.type) && written_->at(one.type).condition.status == "True" &&
                           !raised_.contains(one.type);
    if (inherited && report.awaits_inherited_faults) return true;
    return one.status == "Unknown" && (now - started_ < kSettling || no_gpu_node || inherited);
  });
  if (wanted.empty()) told_.clear();
  if (wanted.empty() || (wanted == told_ && now < next_heartbeat_)) return {};
  const std::string time = whole_seconds(os::now().wall);
  Node patch;
  for (const Condition& one : wanted) {
    if (one.status == "True") raised_.insert(one.type);
    const Written& before = (*written_)[one.type];
    const bool lasts = before.condition.status == one.status && !before.since.empty();
    patch.status.conditions.push_back({one, lasts ? before.since : time, time});
  }
  // Only a strategic patch leaves the kubelet's own conditions alone.
  auto done = take_node(api_.call({.method = "PATCH",
                                   .path = status_path(report),
                                   .body = to_json_text(patch),
                                   .content_type = "application/strategic-merge-patch+json"}));
  told_ = done ? std::move(wanted) : std::vector<Condition>();
  // The answer is also how a request for a reboot arrives.
  const bool expects_request = !reboot_file_.empty() && (reboot_asked_ || worst_out_of_service(report) != nullptr);
  if (done) next_heartbeat_ = now + (expects_request ? std::min(interval_, kHeartbeat) : kHeartbeat);
  if (!done) written_.reset();  // it may have been written all the same
  return done;
}

Result<bool> NodeConditionWriter::write_events(const outputs::View& published) {
  const std::vector<kube_api::Event> events = events_of(*published.report, *published.closed);
  std::set<std::string_view> names;
  for (const kube_api::Event& event : events) names.insert(event.name);
  std::erase_if(sent_, [&](const std::string& one) { return !names.contains(one); });
  int left = kEventsAtOnce;
  for (const kube_api::Event& event : events) {
    if (sent_.contains(event.name)) continue;
    if (left-- == 0 || stop_.is_set()) return true;
    const auto response = kube_api::post_event(event_api_, event, published.report->node);
    if (!response) return propagate(response);
    sent_.insert(event.name);
  }
  return false;
}

void NodeConditionWriter::run() {
  while (!stop_.is_set()) {
    const outputs::View published = subscription_.latest();
    const auto conditions = write_conditions(*published.report, os::now().uptime);
    const auto more = write_events(published);
    const auto all =
        conditions.and_then([&] { return more.map([](bool) {}); }).and_then([&] { return reboot_file_kept_; });
    source_status_.set(all ? "" : all.error().message);
    Duration next = !conditions ? api_.retry_at() : told_.empty() ? os::now().uptime + kSettling : next_heartbeat_;
    if (!more || *more) next = std::min(next, event_api_.retry_at());
    os::wait_for_input({stop_.fd()}, kMinGap);
    os::wait_for_input({stop_.fd(), subscription_.fd()}, next - os::now().uptime);
  }
}

}  // namespace gpuwitness::node_conditions
