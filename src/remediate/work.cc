#include "remediate/work.h"

#include "core/json_codec.h"
#include "core/text.h"
#include "os/clock.h"

namespace gpuwitness::remediate {
namespace {

// Past its grace period. A process in a hung driver ends only with the reboot.
constexpr Duration kLongestFarewell = 1min;
constexpr int kJobKeptSeconds = 86400;

bool stays(const Json& pod, const Options& options, Time now) {
  const Json& metadata = pod.at("metadata");
  for (const Json& owner : metadata.value("ownerReferences", Json::array())) {
    if (owner.value("kind", "") == "DaemonSet" || owner.value("kind", "") == "Node") return true;
  }
  const std::string phase = pod.value("/status/phase"_json_pointer, std::string());
  const std::string deadline = metadata.value("deletionTimestamp", "");
  std::string_view text = deadline;
  return phase == "Succeeded" || phase == "Failed" || now - consume_time(text).value_or(now) > kLongestFarewell ||
         metadata.value("annotations", Json::object()).contains("kubernetes.io/config.mirror") ||
         (metadata.value("namespace", "") == options.space && metadata.value("name", "") == options.identity);
}

// A pod that names its node skips the scheduler, and so runs on a cordoned one.
Result<> start_test(kube::ApiClient& api, const Options& options, const std::string& base, const std::string& name,
                    const Node& node) {
  Json job = {{"metadata", {{"name", name}}}};
  return api.call({.path = fmt::format("{}/cronjobs/{}", base, os::percent_encoded(options.test_job))})
      .and_then([&](const os::HttpResponse& response) {
        return api.read(response, [&](const Json& json) {
          Json& spec = job["spec"] = json.at("spec").at("jobTemplate").at("spec");
          spec["template"]["spec"]["nodeName"] = node.name;
          spec.emplace("ttlSecondsAfterFinished", kJobKeptSeconds);
          spec.emplace("activeDeadlineSeconds", std::max<int64_t>(options.test_deadline / 1s, 1));
        });
      })
      .and_then([&] {
        return api.call({.method = "POST", .path = base + "/jobs", .body = dump_json(job), .expected = {409}});
      })
      .map([](const os::HttpResponse&) {});
}

}  // namespace

Result<std::vector<Pod>> pods_to_evict(kube::ApiClient& api, const Options& options, const Node& node, Time now) {
  std::vector<Pod> pods;
  const auto take = [&](const Json& pod) {
    const Json& metadata = pod.at("metadata");
    if (stays(pod, options, now)) return;
    pods.push_back({metadata.value("namespace", ""), metadata.value("name", ""), metadata.value("uid", ""),
                    metadata.contains("deletionTimestamp")});
  };
  return api.list("/api/v1/pods?fieldSelector=" + os::percent_encoded("spec.nodeName=" + node.name), take).map([&] {
    return std::move(pods);
  });
}

Result<std::string> evict(kube::ApiClient& api, const Pod& pod) {
  const Json body = {{"apiVersion", "policy/v1"},
                     {"kind", "Eviction"},
                     {"metadata", {{"name", pod.name}, {"namespace", pod.space}}},
                     {"deleteOptions", {{"preconditions", {{"uid", pod.uid}}}}}};
  // 500 is a pod under several budgets, and 403 can be a namespace that is being deleted.
  const auto response = api.call({.method = "POST",
                                  .path = fmt::format("/api/v1/namespaces/{}/pods/{}/eviction",
                                                      os::percent_encoded(pod.space), os::percent_encoded(pod.name)),
                                  .body = dump_json(body),
                                  .expected = {403, 404, 409, 429, 500}});
  if (!response) return pass_on(response);
  const bool gone = response->status / 100 == 2 || response->status == 404 || response->status == 409;
  return gone ? "" : fmt::format("{}/{}: {}", pod.space, pod.name, kube::refusal_in(*response));
}

Result<TestResult> run_test(kube::ApiClient& api, const Options& options, const Node& node) {
  const std::string base = "/apis/batch/v1/namespaces/" + os::percent_encoded(options.space);
  const std::string name =
      fmt::format("gpuwitness-test-{:016x}", stable_hash(node.name + format_time(node.record->since)));
  const auto response = api.call({.path = fmt::format("{}/jobs/{}", base, name), .expected = {404}});
  if (!response) return pass_on(response);
  // No further try: its failure would make the client wait, and so hold up the record of giving up.
  if (response->status == 404 && os::now().wall - node.record->since > options.test_deadline)
    return fail("no Job of the CronJob {} could be made; see the controller's log", printable(options.test_job));
  TestResult result = TestResult::kRunning;
  const auto take = [&](const Json& job) {
    for (const Json& one : job.value("/status/conditions"_json_pointer, Json::array())) {
      if (one.value("status", "") != "True") continue;
      if (one.value("type", "") == "Complete") result = TestResult::kPassed;
      if (one.value("type", "") == "Failed") result = TestResult::kFailed;
    }
  };
  return (response->status == 404 ? start_test(api, options, base, name, node) : api.read(*response, take)).map([&] {
    return result;
  });
}

}  // namespace gpuwitness::remediate
