#include "outputs/node_conditions/node_condition_writer.h"

#include <algorithm>

#include "base/json_text.h"
#include "outputs/node_conditions/reboot_file.h"
#include "platform/os/clock.h"

namespace gpuwitness::node_conditions {
namespace {

constexpr Duration kHeartbeatInterval = 2min;
constexpr Duration kMinGap = 100ms;  // between two looks at the report
// For this long after the start, it is normal that the agent has not read everything.
constexpr Duration kStartupGrace = 1min;
// A change of condition must not wait behind a long list of Events.
constexpr int kMaxEventsPerRound = 8;

struct WireCondition : Condition {
  std::string transition_time;
  std::string heartbeat_time;
};
template <class F>
void fields(WireCondition& v, F& f) {
  f("type", v.type);
  f("status", v.status);
  f("reason", v.reason);
  f("message", v.message);
  f("lastTransitionTime", v.transition_time);
  f("lastHeartbeatTime", v.heartbeat_time);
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

bool has_read_log_and_gpus(const Report& report) {
  const auto lists_gpus = [](const SourceReport& source) {
    return source.name == "nvidia_smi" || source.name == "sysfs";
  };
  return report.certain || (report.log_read && std::ranges::any_of(report.sources, lists_gpus));
}

}  // namespace

NodeConditionWriter::NodeConditionWriter(const Options& options, const FactSink& send_fact,
                                         outputs::ReportPublisher& publisher)
    : options_(options),
      api_(options.api),
      event_api_(options.api),
      send_fact_(send_fact),
      source_status_("kube_api", send_fact),
      started_at_(os::now().uptime),
      subscription_(publisher) {
  worker_.start([this] { run(); });
}

void NodeConditionWriter::run() {
  while (!worker_.should_stop()) {
    const outputs::View view = subscription_.latest();
    const Result<> conditions = write_conditions(*view.report, os::now().uptime);
    const Result<Backlog> events = write_events(view);

    Result<> status = reboot_file_result_;
    if (!events) status = propagate(events);
    if (!conditions) status = conditions;
    source_status_.set(status ? "" : status.error().message);

    Duration wake_at = conditions_due_at(conditions);
    // Unless the last Event failed, its retry time is past, and the next ones follow at once.
    if (!events || *events == Backlog::kMoreEvents) wake_at = std::min(wake_at, event_api_.retry_at());
    worker_.sleep(kMinGap);
    worker_.wait(wake_at - os::now().uptime, subscription_.fd());
  }
}

Duration NodeConditionWriter::conditions_due_at(const Result<>& last_write) const {
  if (!last_write) return api_.retry_at();
  const bool all_held_back = last_written_.empty();
  return all_held_back ? os::now().uptime + kStartupGrace : next_heartbeat_;
}

Result<> NodeConditionWriter::write_conditions(const Report& report, Duration now) {
  if (!stored_) {
    if (auto read = call_and_read_node({.path = status_path(report)}); !read) return read;
  }
  if (report.awaits_inherited_faults) send_inherited_faults(report);
  std::vector<Condition> conditions = conditions_of(report);
  std::erase_if(conditions, [&](const Condition& condition) { return should_hold_back(condition, report, now); });
  if (conditions.empty()) {
    last_written_.clear();
    return {};
  }
  // An agent that has lost its ledger must not strike a GPU off the list before it has learnt of the fault.
  const auto listed = report.awaits_inherited_faults ? std::nullopt : std::optional(gpus_out_of_service(report));
  if (conditions == last_written_ && listed.value_or(last_listed_) == last_listed_ && now < next_heartbeat_) return {};

  if (auto patched = patch_status(conditions, listed, report); !patched) {
    last_written_.clear();
    stored_.reset();  // the patch may have been applied all the same
    return patched;
  }
  last_written_ = std::move(conditions);
  last_listed_ = listed.value_or(last_listed_);
  // The answer to a heartbeat is also how the controller's request for a reboot, or its withdrawal, arrives.
  const bool has_fault = report.required_action != Action::kNone;
  const bool expects_request = !options_.reboot_file.empty() && (reboot_requested_ || has_fault);
  next_heartbeat_ = now + (expects_request ? std::min(options_.interval, kHeartbeatInterval) : kHeartbeatInterval);
  return {};
}

// Whether the Node is better left with what it has for this condition.
bool NodeConditionWriter::should_hold_back(const Condition& condition, const Report& report, Duration now) const {
  const auto stored = stored_->find(condition.type);
  const bool is_stored = stored != stored_->end();
  // An earlier agent knew of a fault that this one has no record of, and perhaps no evidence against.
  const bool is_inherited =
      is_stored && stored->second.condition.status == "True" && !raised_types_.contains(condition.type);
  if (is_inherited && report.awaits_inherited_faults) return true;
  if (condition.status != "Unknown") return false;
  const bool is_starting = now - started_at_ < kStartupGrace;
  const bool never_had_gpus = report.gpus.empty() && !is_stored;
  return is_inherited || is_starting || never_had_gpus;
}

Result<> NodeConditionWriter::patch_status(const std::vector<Condition>& conditions,
                                           const std::optional<std::vector<kube_api::ListedGpu>>& listed,
                                           const Report& report) {
  const std::string now = whole_seconds(os::now().wall);
  Node patch;
  for (const Condition& condition : conditions) {
    if (condition.status == "True") raised_types_.insert(condition.type);
    // The server never sets lastTransitionTime, and NodeHealthCheck counts from it. It must change with the status,
    // and only then.
    const StoredCondition& stored = (*stored_)[condition.type];
    const bool is_unchanged = stored.condition.status == condition.status && !stored.transition_time.empty();
    patch.status.conditions.push_back({condition, is_unchanged ? stored.transition_time : now, now});
  }
  Json body = *parse_json(to_json_text(patch));
  if (listed) {
    body["metadata"]["annotations"][std::string(kube_api::kOutOfServiceAnnotation)] =
        listed->empty() ? Json() : Json(to_json_text(*listed));
  }
  // Only a strategic patch leaves the kubelet's own conditions alone.
  return call_and_read_node({.method = "PATCH",
                             .path = status_path(report),
                             .body = dump_json(body),
                             .content_type = "application/strategic-merge-patch+json"});
}

Result<> NodeConditionWriter::call_and_read_node(const kube_api::ApiClient::Request& request) {
  const auto response = api_.call(request);
  if (!response) return propagate(response);
  const auto node = from_json_text<Node>(response->body);
  if (!node) return api_.unreadable(node.error().message);
  if (auto followed = follow_reboot_request(*response); !followed) return followed;
  stored_.emplace();
  for (const WireCondition& wire : node->status.conditions)
    (*stored_)[wire.type] = {static_cast<const Condition&>(wire), wire.transition_time, wire.heartbeat_time};
  return {};
}

Result<> NodeConditionWriter::follow_reboot_request(const net::HttpResponse& node) {
  if (options_.reboot_file.empty()) return {};
  std::string boot_to_end;
  auto read = api_.read(node, [&](const Json& json) {
    const Json annotations = json.value("/metadata/annotations"_json_pointer, Json::object());
    boot_to_end = annotations.value(std::string(kube_api::kRebootAnnotation), "");
  });
  if (!read) return read;
  reboot_requested_ = !boot_to_end.empty() && boot_to_end == options_.boot;
  reboot_file_result_ = keep_reboot_file(options_.reboot_file, reboot_requested_);
  return {};
}

// Gives health, once, the faults that an earlier agent left on the Node. It waits until the log and the GPUs have been
// read, so that a fault which they still show is not opened twice.
void NodeConditionWriter::send_inherited_faults(const Report& report) {
  if (inherited_faults_sent_) return;
  const Moment now = os::now();
  if (!has_read_log_and_gpus(report) && now.uptime - started_at_ < kStartupGrace) return;
  const Time booted_at = now.wall - now.uptime;
  InheritedFaults faults;
  for (const auto& [type, stored] : *stored_) {
    std::string_view heartbeat = stored.heartbeat_time;
    const bool renewed_since_boot = consume_time(heartbeat).value_or(now.wall) >= booted_at;
    if (auto fault = inherited_fault(stored.condition, renewed_since_boot, report))
      faults.all.push_back(std::move(*fault));
  }
  send_fact_(std::move(faults));
  inherited_faults_sent_ = true;
}

Result<NodeConditionWriter::Backlog> NodeConditionWriter::write_events(const outputs::View& view) {
  const std::vector<kube_api::Event> events = events_of(*view.report, *view.closed);
  std::set<std::string_view> names;
  for (const kube_api::Event& event : events) names.insert(event.name);
  std::erase_if(posted_events_, [&](const std::string& posted) { return !names.contains(posted); });
  int posted_count = 0;
  for (const kube_api::Event& event : events) {
    if (posted_events_.contains(event.name)) continue;
    if (posted_count == kMaxEventsPerRound || worker_.should_stop()) return Backlog::kMoreEvents;
    const auto posted = kube_api::post_event(event_api_, event, view.report->node);
    if (!posted) return propagate(posted);
    posted_events_.insert(event.name);
    ++posted_count;
  }
  return Backlog::kNone;
}

}  // namespace gpuwitness::node_conditions
