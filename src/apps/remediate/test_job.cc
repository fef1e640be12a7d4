#include "apps/remediate/test_job.h"

#include "base/json_codec.h"
#include "base/text.h"

namespace gpuwitness::remediate {
namespace {

constexpr int kJobKeptSeconds = 86400;

// A pod that names its node skips the scheduler, and so runs on a cordoned one.
Result<> start_test(kube_api::ApiClient& api, const Options& options, const std::string& base, const std::string& name,
                    const Node& node) {
  Json job = {{"metadata", {{"name", name}}}};
  return api.call({.path = fmt::format("{}/cronjobs/{}", base, net::percent_encoded(options.test_job))})
      .and_then([&](const net::HttpResponse& response) {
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
      .map([](const net::HttpResponse&) {});
}

}  // namespace

Result<TestResult> run_test(kube_api::ApiClient& api, const Options& options, const Node& node) {
  const std::string base = "/apis/batch/v1/namespaces/" + net::percent_encoded(options.namespace_name);
  const std::string name =
      fmt::format("gpuwitness-test-{:016x}", stable_hash(node.name + format_time(node.record->since)));
  const auto response = api.call({.path = fmt::format("{}/jobs/{}", base, name), .expected = {404}});
  if (!response) return propagate(response);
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
