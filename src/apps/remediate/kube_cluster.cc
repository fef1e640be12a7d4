#include "apps/remediate/kube_cluster.h"

#include "base/json_codec.h"
#include "base/text.h"
#include "platform/os/subprocess.h"

namespace gpuwitness::remediate {
namespace {

constexpr Duration kRebootCommandTimeout = 30s;
// How long past its grace period a pod is waited for. A process in a hung driver ends only with the reboot.
constexpr Duration kMaxOverdueTime = 1min;
constexpr int kJobKeptSeconds = 86400;

constexpr const char* kManagedByLabel = "app.kubernetes.io/managed-by";
constexpr const char* kRuleNodeAnnotation = "gpuwitness/node";
constexpr const char* kRuleGpuAnnotation = "gpuwitness/gpu";
constexpr const char* kTaintKey = "gpuwitness/out-of-service";

// A DaemonSet's pod or a static one, which would come straight back.
bool belongs_to_node(const Json& metadata) {
  for (const Json& owner : metadata.value("ownerReferences", Json::array())) {
    if (owner.value("kind", "") == "DaemonSet" || owner.value("kind", "") == "Node") return true;
  }
  return metadata.value("annotations", Json::object()).contains("kubernetes.io/config.mirror");
}

// An evicted pod's successor can be placed on a cordoned node if it tolerates that, and so on without end.
bool has_come_despite_cordon(const Json& pod, const Node& node) {
  const std::string created = pod.at("metadata").value("creationTimestamp", "");
  std::string_view text = created;
  if (!node.remediation || consume_time(text).value_or(Time()) + 1s <= node.remediation->began) return false;
  const Json tolerations = pod.value("/spec/tolerations"_json_pointer, Json::array());
  return std::any_of(tolerations.begin(), tolerations.end(), [](const Json& toleration) {
    const std::string key = toleration.value("key", "");
    const std::string effect = toleration.value("effect", "");
    return (key.empty() || key == "node.kubernetes.io/unschedulable") && (effect.empty() || effect == "NoSchedule");
  });
}

bool must_leave(const Json& pod, const Options& options, Time now) {
  const Json& metadata = pod.at("metadata");
  if (belongs_to_node(metadata)) return false;
  const std::string phase = pod.value("/status/phase"_json_pointer, std::string());
  const bool has_finished = phase == "Succeeded" || phase == "Failed";
  const std::string end_of_grace = metadata.value("deletionTimestamp", "");
  std::string_view text = end_of_grace;
  const bool is_overdue = now - consume_time(text).value_or(now) > kMaxOverdueTime;
  const bool is_this_controller =
      metadata.value("namespace", "") == options.namespace_name && metadata.value("name", "") == options.identity;
  return !has_finished && !is_overdue && !is_this_controller;
}

TestResult result_of(const Json& job) {
  TestResult result = TestResult::kRunning;
  for (const Json& condition : job.value("/status/conditions"_json_pointer, Json::array())) {
    if (condition.value("status", "") != "True") continue;
    if (condition.value("type", "") == "Complete") result = TestResult::kPassed;
    if (condition.value("type", "") == "Failed") result = TestResult::kFailed;
  }
  return result;
}

}  // namespace

Result<std::vector<Node>> KubeCluster::list_nodes() {
  std::vector<Node> nodes;
  const auto listed = api_.list("/api/v1/nodes?", [&](const Json& node) { nodes.push_back(read_node(node)); });
  if (!listed) return propagate(listed);
  return nodes;
}

Result<> KubeCluster::write_node(Node& node) {
  const auto response = api_.call({.method = "PATCH",
                                   .path = "/api/v1/nodes/" + net::percent_encoded(node.name),
                                   .body = node_patch(node, options_.reboot_command.empty()),
                                   .content_type = "application/merge-patch+json",
                                   .expected = {404, 409}});
  if (!response) return propagate(response);
  if (response->status != 200) return fail(ErrorCode::kConflict, "the Node has changed since it was read, or is gone");
  return api_.read(*response, [&](const Json& written) {
    node.resource_version = written.at("metadata").at("resourceVersion").get<std::string>();
  });
}

Result<> KubeCluster::post_event(const Node& node, const kube_api::Event& event) {
  return kube_api::post_event(event_api_, event, node.name);
}

Result<std::vector<Pod>> KubeCluster::pods_to_evict(const Node& node, Time now) {
  std::vector<Pod> pods;
  const auto add_pod = [&](const Json& pod) {
    if (!must_leave(pod, options_, now) || has_come_despite_cordon(pod, node)) return;
    const Json& metadata = pod.at("metadata");
    pods.push_back({.namespace_name = metadata.value("namespace", ""),
                    .name = metadata.value("name", ""),
                    .uid = metadata.value("uid", ""),
                    .terminating = metadata.contains("deletionTimestamp")});
  };
  const auto listed =
      api_.list("/api/v1/pods?fieldSelector=" + net::percent_encoded("spec.nodeName=" + node.name), add_pod);
  if (!listed) return propagate(listed);
  return pods;
}

Result<std::optional<std::string>> KubeCluster::evict(const Pod& pod) {
  const Json body = {{"apiVersion", "policy/v1"},
                     {"kind", "Eviction"},
                     {"metadata", {{"name", pod.name}, {"namespace", pod.namespace_name}}},
                     {"deleteOptions", {{"preconditions", {{"uid", pod.uid}}}}}};
  // 500 is a pod under several disruption budgets, and 403 can be a namespace that is being deleted.
  const auto response =
      api_.call({.method = "POST",
                 .path = fmt::format("/api/v1/namespaces/{}/pods/{}/eviction", net::percent_encoded(pod.namespace_name),
                                     net::percent_encoded(pod.name)),
                 .body = dump_json(body),
                 .expected = {403, 404, 409, 429, 500}});
  if (!response) return propagate(response);
  const bool is_gone = response->status == 404 || response->status == 409;
  if (response->status / 100 == 2 || is_gone) return std::nullopt;
  return kube_api::refusal_in(*response);
}

Result<> KubeCluster::run_reboot_command(const Node& node) {
  os::Job job{"reboot", options_.reboot_command};
  job.argv.push_back(node.name);
  const os::Output output = os::Subprocess().run(job, kRebootCommandTimeout);
  // A command that hangs may well have worked, and taken its own connection down.
  if (output.hung()) return {};
  if (output.end != os::Output::End::kFailed && output.status == 0) return {};
  return fail("The reboot command failed (status {}): {}", output.status, sanitize(trim(output.err), 200));
}

Result<> KubeCluster::start_test(const std::string& batch_path, const std::string& job_name, const Node& node) {
  const auto cron_job =
      api_.call({.path = fmt::format("{}/cronjobs/{}", batch_path, net::percent_encoded(options_.test_job))});
  if (!cron_job) return propagate(cron_job);
  Json job = {{"metadata", {{"name", job_name}}}};
  const auto copied = api_.read(*cron_job, [&](const Json& json) {
    Json& spec = job["spec"] = json.at("spec").at("jobTemplate").at("spec");
    // A pod that names its node skips the scheduler, and so runs on a cordoned one.
    spec["template"]["spec"]["nodeName"] = node.name;
    spec.emplace("ttlSecondsAfterFinished", kJobKeptSeconds);
    spec.emplace("activeDeadlineSeconds", std::max<int64_t>(options_.test_deadline / 1s, 1));
  });
  if (!copied) return propagate(copied);
  const auto created =
      api_.call({.method = "POST", .path = batch_path + "/jobs", .body = dump_json(job), .expected = {409}});
  if (!created) return propagate(created);
  return {};
}

Result<TestResult> KubeCluster::run_test(const Node& node) {
  const std::string batch_path = "/apis/batch/v1/namespaces/" + net::percent_encoded(options_.namespace_name);
  // The name follows from the step, so a controller that has restarted finds the same Job.
  const std::string job_name =
      fmt::format("gpuwitness-test-{:016x}", stable_hash(node.name + format_time(node.remediation->step_began)));
  const auto job = api_.call({.path = fmt::format("{}/jobs/{}", batch_path, job_name), .expected = {404}});
  if (!job) return propagate(job);
  if (job->status == 404) return start_test(batch_path, job_name, node).map([] { return TestResult::kRunning; });
  TestResult result = TestResult::kRunning;
  const auto read = api_.read(*job, [&](const Json& json) { result = result_of(json); });
  if (!read) return propagate(read);
  return result;
}

TaintRule read_taint_rule(const Json& json) {
  const Json annotations = json.value("/metadata/annotations"_json_pointer, Json::object());
  const std::string created = json.value("/metadata/creationTimestamp"_json_pointer, std::string());
  std::string_view time = created;
  return {.node = annotations.value(kRuleNodeAnnotation, ""),
          .gpu = annotations.value(kRuleGpuAnnotation, ""),
          .pool = json.value("/spec/deviceSelector/pool"_json_pointer, std::string()),
          .device = json.value("/spec/deviceSelector/device"_json_pointer, std::string()),
          .effect = from_name<TaintEffect>(json.value("/spec/taint/effect"_json_pointer, std::string()))
                        .value_or(TaintEffect::kNone),
          .created = consume_time(time).value_or(Time())};
}

Result<std::vector<TaintRule>> KubeCluster::list_taint_rules() {
  std::vector<TaintRule> rules;
  const std::string selector = net::percent_encoded(fmt::format("{}=gpuwitness", kManagedByLabel));
  const auto listed = taint_rules_.list(api_, "labelSelector=" + selector, [&](const Json& json) {
    // One that a person has copied or edited is theirs.
    TaintRule rule = read_taint_rule(json);
    if (json.at("metadata").value("name", "") == rule.name()) rules.push_back(std::move(rule));
  });
  if (!listed) return propagate(listed);
  return rules;
}

Result<> KubeCluster::add_taint_rule(const TaintRule& rule) {
  Json body = {{"apiVersion", taint_rules_.api_version()}, {"kind", "DeviceTaintRule"}};
  body["metadata"] = {{"name", rule.name()},
                      {"labels", {{kManagedByLabel, "gpuwitness"}}},
                      {"annotations", {{kRuleNodeAnnotation, rule.node}, {kRuleGpuAnnotation, rule.gpu}}}};
  body["spec"]["deviceSelector"] = {{"driver", kube_api::kDraDriver}, {"pool", rule.pool}, {"device", rule.device}};
  body["spec"]["taint"] = {{"key", kTaintKey}, {"effect", name(rule.effect)}};
  return api_.call({.method = "POST", .path = taint_rules_.path(), .body = dump_json(body), .expected = {409}})
      .map([](const net::HttpResponse&) {});
}

Result<> KubeCluster::remove_taint_rule(const TaintRule& rule) {
  return api_.call({.method = "DELETE", .path = taint_rules_.path() + "/" + rule.name(), .expected = {404}})
      .map([](const net::HttpResponse&) {});
}

}  // namespace gpuwitness::remediate
