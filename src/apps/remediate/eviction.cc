#include "apps/remediate/eviction.h"

#include "base/json_codec.h"
#include "base/text.h"

namespace gpuwitness::remediate {
namespace {

// Past its grace period. A process in a hung driver ends only with the reboot.
constexpr Duration kMaxFarewellTime = 1min;

bool stays(const Json& pod, const Options& options, Time now) {
  const Json& metadata = pod.at("metadata");
  for (const Json& owner : metadata.value("ownerReferences", Json::array())) {
    if (owner.value("kind", "") == "DaemonSet" || owner.value("kind", "") == "Node") return true;
  }
  const std::string phase = pod.value("/status/phase"_json_pointer, std::string());
  const std::string deadline = metadata.value("deletionTimestamp", "");
  std::string_view text = deadline;
  return phase == "Succeeded" || phase == "Failed" || now - consume_time(text).value_or(now) > kMaxFarewellTime ||
         metadata.value("annotations", Json::object()).contains("kubernetes.io/config.mirror") ||
         (metadata.value("namespace", "") == options.namespace_name && metadata.value("name", "") == options.identity);
}

}  // namespace

Result<std::vector<Pod>> pods_to_evict(kube_api::ApiClient& api, const Options& options, const Node& node, Time now) {
  std::vector<Pod> pods;
  const auto take = [&](const Json& pod) {
    const Json& metadata = pod.at("metadata");
    if (stays(pod, options, now)) return;
    pods.push_back({metadata.value("namespace", ""), metadata.value("name", ""), metadata.value("uid", ""),
                    metadata.contains("deletionTimestamp")});
  };
  return api.list("/api/v1/pods?fieldSelector=" + net::percent_encoded("spec.nodeName=" + node.name), take).map([&] {
    return std::move(pods);
  });
}

Result<std::string> evict(kube_api::ApiClient& api, const Pod& pod) {
  const Json body = {{"apiVersion", "policy/v1"},
                     {"kind", "Eviction"},
                     {"metadata", {{"name", pod.name}, {"namespace", pod.namespace_name}}},
                     {"deleteOptions", {{"preconditions", {{"uid", pod.uid}}}}}};
  // 500 is a pod under several budgets, and 403 can be a namespace that is being deleted.
  const auto response =
      api.call({.method = "POST",
                .path = fmt::format("/api/v1/namespaces/{}/pods/{}/eviction", net::percent_encoded(pod.namespace_name),
                                    net::percent_encoded(pod.name)),
                .body = dump_json(body),
                .expected = {403, 404, 409, 429, 500}});
  if (!response) return propagate(response);
  const bool gone = response->status / 100 == 2 || response->status == 404 || response->status == 409;
  return gone ? "" : fmt::format("{}/{}: {}", pod.namespace_name, pod.name, kube_api::refusal_in(*response));
}

}  // namespace gpuwitness::remediate
