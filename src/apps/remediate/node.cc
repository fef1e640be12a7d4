#include "apps/remediate/node.h"

#include "base/json_text.h"
#include "base/text.h"
#include "platform/kube_api/node_names.h"

namespace gpuwitness::remediate {

// Running controllers of later releases read it: add keys, and never rename one.
template <class F>
void fields(Record& v, F& f) {
  f("step", v.step);
  f("began", v.began);
  f("since", v.since);
  f("cordoned", v.cordoned);
  f("drained", v.drained);
  f("asked", v.asked);
  f("boot", v.boot);
  f("why", v.why);
}

namespace {

constexpr const char* kRecord = "gpuwitness/remediation";
constexpr const char* kReturns = "gpuwitness/returned";
constexpr const char* kExclude = "gpuwitness/exclude";

std::optional<Time> time_at(const Json& json, const char* key) {
  const Json value = json.value(key, Json());
  std::string_view text = value.is_string() ? value.get_ref<const std::string&>() : std::string_view();
  return consume_time(text);
}

void read_conditions(const Json& conditions, Node& node) {
  size_t false_ones = 0;
  for (const Json& one : conditions) {
    const std::string type = one.value("type", "");
    const std::string status = one.value("status", "");
    if (type == "Ready") node.ready = status == "True";
    const auto* remedy = std::ranges::find(kube_api::kGpuConditions, type, &kube_api::GpuCondition::type);
    if (remedy == std::end(kube_api::kGpuConditions)) continue;
    node.has_agent = true;
    const auto heartbeat = time_at(one, "lastHeartbeatTime");
    if (node.need == Action::kNone) node.heard = std::max(node.heard, heartbeat);
    false_ones += status == "False" ? 1 : 0;
    if (status != "True" || remedy->action < node.need) continue;
    node.need = remedy->action;
    node.heard = heartbeat;  // an agent that cannot tell renews only the other conditions
    node.need_since = time_at(one, "lastTransitionTime").value_or(Time());
    node.fault = sanitize(one.value("message", ""), 500);
  }
  node.sound = false_ones == std::size(kube_api::kGpuConditions);
}

}  // namespace

Node read_node(const Json& json) {
  const Json& metadata = json.at("metadata");
  const Json labels = metadata.value("labels", Json::object());
  const Json notes = metadata.value("annotations", Json::object());
  Node node{.name = metadata.at("name").get<std::string>(),
            .version = metadata.at("resourceVersion").get<std::string>(),
            .boot = json.value("/status/nodeInfo/bootID"_json_pointer, std::string()),
            .unschedulable = json.value("/spec/unschedulable"_json_pointer, false),
            .excluded = labels.value(kExclude, "false") != "false",
            .labelled = labels.contains(kInspectionLabel),
            .returns = from_json_text<std::vector<Time>>(notes.value(kReturns, "[]")).value_or(std::vector<Time>())};
  read_conditions(json.value("/status/conditions"_json_pointer, Json::array()), node);
  if (notes.contains(kRecord)) {
    auto record = from_json_text<Record>(notes.value(kRecord, ""));
    node.record_unreadable = !record;
    if (record) node.record = std::move(*record);
  }
  return node;
}

Result<std::vector<Node>> list_nodes(kube_api::ApiClient& api) {
  std::vector<Node> nodes;
  return api.list("/api/v1/nodes?", [&](const Json& item) { nodes.push_back(read_node(item)); }).map([&] {
    return std::move(nodes);
  });
}

Result<bool> write_node(kube_api::ApiClient& api, Node& node, bool asks_kured) {
  const bool rebooting = asks_kured && node.record && node.record->step == Step::kRebooting;
  Json patch = {{"spec", {{"unschedulable", node.unschedulable}}}};
  Json& metadata = patch["metadata"];
  metadata["resourceVersion"] = node.version;
  metadata["labels"][std::string(kInspectionLabel)] = node.labelled ? Json("true") : Json();
  metadata["annotations"][kRecord] = node.record ? Json(to_json_text(*node.record)) : Json();
  metadata["annotations"][kReturns] = node.returns.empty() ? Json() : Json(to_json_text(node.returns));
  metadata["annotations"][std::string(kube_api::kRebootAnnotation)] = rebooting ? Json(node.record->boot) : Json();
  const auto response = api.call({.method = "PATCH",
                                  .path = "/api/v1/nodes/" + net::percent_encoded(node.name),
                                  .body = dump_json(patch),
                                  .content_type = "application/merge-patch+json",
                                  .expected = {404, 409}});
  if (!response) return propagate(response);
  if (response->status != 200) return false;
  return api
      .read(*response,
            [&](const Json& json) { node.version = json.at("metadata").at("resourceVersion").get<std::string>(); })
      .map([] { return true; });
}

}  // namespace gpuwitness::remediate
