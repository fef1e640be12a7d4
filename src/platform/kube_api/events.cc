#include "platform/kube_api/events.h"

#include "base/json_codec.h"
#include "base/text.h"

namespace gpuwitness::kube_api {
namespace {

ApiClient::Request request_for(const Event& event, const std::string& node) {
  // The node's name serves as its UID, as in the kubelet's own Events.
  Json about = {{"kind", "Node"}, {"name", node}, {"uid", node}};
  if (event.pod) {
    about = {{"apiVersion", "v1"},
             {"kind", "Pod"},
             {"namespace", event.pod->namespace_name},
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
                              event.pod ? net::percent_encoded(event.pod->namespace_name) : "default"),
          .body = dump_json(body),
          .expected = event.pod ? std::vector{409, 400, 403, 404, 422} : std::vector{409}};
}

}  // namespace

std::string event_name(std::string_view key) { return fmt::format("gpuwitness.{:016x}", stable_hash(key)); }

Result<> post_event(ApiClient& api, const Event& event, const std::string& node) {
  return api.call(request_for(event, node)).map([](const net::HttpResponse&) {});
}

}  // namespace gpuwitness::kube_api
