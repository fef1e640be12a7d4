#include "kube/announcer.h"

#include <algorithm>

#include "core/json_codec.h"
#include "os/clock.h"

namespace gpuwitness::kube {
namespace {

constexpr Duration kHeartbeat = 2min;
constexpr Duration kShortestGap = 100ms;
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

std::string whole_seconds(Time time) { return format_time(time).substr(0, 19) + "Z"; }

std::string status_path(const Report& report) {
  return fmt::format("/api/v1/nodes/{}/status", os::percent_encoded(report.node));
}

ApiClient::Request request_for(const Event& event, const std::string& node) {
  // The node's name serves as its UID, as in the kubelet's own Events.
  Json about = {{"kind", "Node"}, {"name", node}, {"uid", node}};
  if (event.pod) {
    about = {{"apiVersion", "v1"},
             {"kind", "Pod"},
             {"namespace", event.pod->space},
             {"name", event.pod->pod},
             {"uid", event.pod->uid}};
  }
  const Json body = {{"metadata", {{"name", event.name}}},
                     {"involvedObject", about},
                     {"reason", event.reason},
                     {"message", event.message},
                     {"type", event.warning ? "Warning" : "Normal"},
                     {"source", {{"component", "gpuwitness"}, {"host", node}}},
                     {"count", 1},
                     {"firstTimestamp", whole_seconds(event.at)},
                     {"lastTimestamp", whole_seconds(event.at)}};
  // A pod's namespace may be gone, or going. One that cannot be written must not hold up the others.
  return {.method = "POST",
          .path = fmt::format("/api/v1/namespaces/{}/events",
                              event.pod ? os::percent_encoded(event.pod->space) : "default"),
          .body = dump_json(body),
          .expected = event.pod ? std::vector{409, 400, 403, 404, 422} : std::vector{409}};
}

}  // namespace

Announcer::Announcer(const ApiOptions& options, const Tell& tell, Picture first)
    : api_(options), event_api_(options), link_("kube_api", tell), started_(os::now().uptime) {
  show(std::move(first));
  thread_ = std::jthread([this] { run(); });
}

Result<> Announcer::take_node(const Result<os::HttpResponse>& response) {
  if (!response) return pass_on(response);
  const auto node = from_json_text<Node>(response->body);
  if (!node) return api_.failure("the API server's answer cannot be read: " + node.error().message);
  written_.emplace();
  for (const WireCondition& one : node->status.conditions)
    (*written_)[one.type] = {static_cast<const Condition&>(one), one.since};
  return {};
}

// The server never sets lastTransitionTime, and NodeHealthCheck counts from it: it changes with the status, and only
// then.
Result<> Announcer::write_conditions(const Report& report, Duration now) {
  if (!written_) {
    if (auto read = take_node(api_.call({.path = status_path(report)})); !read) return read;
  }
  std::vector<Condition> wanted = conditions_of(report);
  std::erase_if(wanted, [&](const Condition& one) {
    const bool no_gpu_node = report.gpus.empty() && !written_->contains(one.type);
    // An earlier agent knew of a fault that this one has no record of, and no evidence against.
    const bool inherited = written_->contains(one.type) && written_->at(one.type).condition.status == "True" &&
                           !raised_.contains(one.type);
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
  if (done) next_heartbeat_ = now + kHeartbeat;
  if (!done) written_.reset();  // it may have been written all the same
  return done;
}

Result<bool> Announcer::write_events(const Picture& picture) {
  const std::vector<Event> events = events_of(*picture.report, *picture.closed);
  std::erase_if(sent_, [&](const std::string& one) { return std::ranges::count(events, one, &Event::name) == 0; });
  int left = kEventsAtOnce;
  for (const Event& event : events) {
    if (sent_.contains(event.name)) continue;
    if (left-- == 0 || stop_.raised()) return true;
    const auto response = event_api_.call(request_for(event, picture.report->node));
    if (!response) return pass_on(response);
    sent_.insert(event.name);
  }
  return false;
}

void Announcer::run() {
  while (!stop_.raised()) {
    const Picture picture = latest_.take();
    const auto conditions = write_conditions(*picture.report, os::now().uptime);
    const auto more = write_events(picture);
    link_.set(!conditions ? conditions.error().message : !more ? more.error().message : "");
    Duration next = !conditions ? api_.retry_at() : told_.empty() ? os::now().uptime + kSettling : next_heartbeat_;
    if (!more || *more) next = std::min(next, event_api_.retry_at());
    os::wait_for_input({stop_.fd()}, kShortestGap);
    os::wait_for_input({stop_.fd(), latest_.fd()}, next - os::now().uptime);
  }
}

}  // namespace gpuwitness::kube
