#include "apps/remediate/node.h"

#include "base/json_text.h"
#include "base/text.h"

namespace gpuwitness::remediate {

// Controllers of other releases read it too: add keys, and never rename one.
template <class F>
void fields(Remediation& v, F& f) {
  f("step", v.step);
  f("began", v.began);
  f("since", v.step_began);
  f("cordoned", v.cordoned_by_us);
  f("drained", v.drained);
  f("asked", v.reboot_command_ran);
  f("boot", v.failed_boot);
  f("why", v.message);
}

namespace {

constexpr const char* kRemediationAnnotation = "gpuwitness/remediation";
constexpr const char* kReturnsAnnotation = "gpuwitness/returned";
constexpr const char* kExcludeLabel = "gpuwitness/exclude";

std::optional<Time> time_at(const Json& json, const char* key) {
  const Json value = json.value(key, Json());
  std::string_view text = value.is_string() ? value.get_ref<const std::string&>() : std::string_view();
  return consume_time(text);
}

void read_conditions(const Json& conditions, Node& node) {
  AgentStatus& agent = node.agent;
  size_t false_count = 0;
  for (const Json& condition : conditions) {
    const std::string type = condition.value("type", "");
    const std::string status = condition.value("status", "");
    if (type == "Ready") node.ready = status == "True";
    const kube_api::GpuCondition* ours = kube_api::find_gpu_condition(type);
    if (ours == nullptr) continue;
    agent.present = true;
    const auto heartbeat = time_at(condition, "lastHeartbeatTime");
    if (agent.required_action == Action::kNone) agent.heartbeat = std::max(agent.heartbeat, heartbeat);
    if (status == "False") ++false_count;
    if (status != "True" || ours->action < agent.required_action) continue;
    agent.required_action = ours->action;
    // Only this condition's own heartbeat counts: an agent that cannot confirm the fault still renews the others.
    agent.heartbeat = heartbeat;
    agent.required_since = time_at(condition, "lastTransitionTime").value_or(Time());
    agent.fault = sanitize(condition.value("message", ""), 500);
  }
  agent.all_conditions_false = false_count == std::size(kube_api::kGpuConditions);
}

}  // namespace

Node read_node(const Json& json) {
  const Json& metadata = json.at("metadata");
  const Json labels = metadata.value("labels", Json::object());
  const Json annotations = metadata.value("annotations", Json::object());
  const auto returns = from_json_text<std::vector<Time>>(annotations.value(kReturnsAnnotation, "[]"));
  Node node{.name = metadata.at("name").get<std::string>(),
            .resource_version = metadata.at("resourceVersion").get<std::string>(),
            .boot = json.value("/status/nodeInfo/bootID"_json_pointer, std::string()),
            .unschedulable = json.value("/spec/unschedulable"_json_pointer, false),
            .excluded = labels.value(kExcludeLabel, "false") != "false",
            .has_inspection_label = labels.contains(kInspectionLabel),
            .returns = returns.value_or(std::vector<Time>())};
  read_conditions(json.value("/status/conditions"_json_pointer, Json::array()), node);
  const std::string listed = annotations.value(std::string(kube_api::kOutOfServiceAnnotation), "[]");
  node.out_of_service = from_json_text<decltype(node.out_of_service)>(listed).value_or(node.out_of_service);
  if (annotations.contains(kRemediationAnnotation)) {
    auto remediation = from_json_text<Remediation>(annotations.value(kRemediationAnnotation, ""));
    node.remediation_unreadable = !remediation;
    if (remediation) node.remediation = std::move(*remediation);
  }
  return node;
}

// In a merge patch, null removes a key.
std::string node_patch(const Node& node, bool uses_kured) {
  const bool asks_for_reboot = uses_kured && node.remediation && node.remediation->step == Step::kRebooting;
  Json patch = {{"spec", {{"unschedulable", node.unschedulable}}}};
  Json& metadata = patch["metadata"];
  metadata["resourceVersion"] = node.resource_version;
  metadata["labels"][std::string(kInspectionLabel)] = node.has_inspection_label ? Json("true") : Json();
  Json& annotations = metadata["annotations"];
  annotations[kRemediationAnnotation] = node.remediation ? Json(to_json_text(*node.remediation)) : Json();
  annotations[kReturnsAnnotation] = node.returns.empty() ? Json() : Json(to_json_text(node.returns));
  annotations[std::string(kube_api::kRebootAnnotation)] =
      asks_for_reboot ? Json(node.remediation->failed_boot) : Json();
  return dump_json(patch);
}

}  // namespace gpuwitness::remediate
