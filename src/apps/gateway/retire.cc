#include "apps/gateway/retire.h"

#include <algorithm>
#include <set>

#include "alerting/notification.h"
#include "apps/gateway/prometheus/promql.h"
#include "base/json.h"
#include "base/text.h"
#include "platform/net/http_client.h"

namespace gpuwitness::gateway {
namespace {

constexpr Duration kFindTimeout = 8s;

// External labels can be added at each stage, so that one node has several sets of cluster labels.
enum class Stage : uint8_t { kScraped, kRecorded, kAlerted };
using Sightings = std::map<Cluster, std::set<Stage>>;

// Whether `fuller` is the same node at a later stage. Two sets of labels at one stage are two nodes.
bool becomes(const Sightings& sightings, const Cluster& fewer, const Cluster& fuller) {
  return std::ranges::includes(fuller, fewer) && *sightings.at(fewer).rbegin() < *sightings.at(fuller).begin();
}

// The fullest set of labels of each node.
std::vector<Cluster> distinct_nodes(const Sightings& sightings) {
  std::vector<Cluster> nodes;
  for (const auto& sighting : sightings) {
    const auto is_fuller = [&](const auto& other) { return becomes(sightings, sighting.first, other.first); };
    if (std::ranges::none_of(sightings, is_fuller)) nodes.push_back(sighting.first);
  }
  return nodes;
}

// A name without a cluster is enough where no other node has it.
Result<Cluster> node_meant(const RetireRequest& request, const std::vector<Cluster>& nodes) {
  if (nodes.empty()) {
    return fail(ErrorCode::kNotFound, "no node {} is known from an agent or an alert; gpuwitness fleet lists the names",
                sanitize(request.node));
  }
  if (nodes.size() == 1 && request.node == request.name()) return nodes[0];
  std::vector<std::string> names;
  std::vector<Cluster> meant;
  for (const Cluster& cluster : nodes) {
    names.push_back(alerting::full_name(name_of(cluster), request.name()));
    if (request.node == names.back()) meant.push_back(cluster);
  }
  if (meant.size() != 1) return fail(ErrorCode::kConflict, "say which node you mean: {}", join(names, " or "));
  return meant[0];
}

}  // namespace

Answer find_node(const Prometheus& prometheus, const std::string& name) {
  const std::string literal = string_literal(name);
  const std::string live =
      fmt::format("timestamp(gpuwitness_paused{{node={0}}}) > time() - 180 and gpuwitness_paused{{node={0}}}", literal);
  const std::string scraped = fmt::format("last_over_time(gpuwitness_paused{{node={}}}[1h])", literal);
  const std::string recorded = fmt::format(
      "gpuwitness:agent:last_seen{{node={0}}} or gpuwitness:dcgm_fault:last_seen{{Hostname={0}}} or "
      "gpuwitness:dcgm_fault:last_seen{{hostname={0}}}",
      literal);
  return prometheus.ask(
      join({named_part("live", live), named_part("scraped", scraped), named_part("recorded", recorded)}, " or "),
      kFindTimeout);
}

Result<std::vector<RetiredNode>> plan_retirement(const RetireRequest& request, const Answer& traces,
                                                 const std::vector<Cluster>& alerting_in,
                                                 const ClusterLabels& cluster_labels, Time now) {
  if (traces.coverage != Coverage::kComplete)
    return fail(ErrorCode::kUnavailable, "Prometheus cannot say whether the node is silent: {}", traces.problem);
  Sightings sightings;
  for (const Cluster& cluster : alerting_in) sightings[cluster].insert(Stage::kAlerted);
  for (const Sample& sample : traces.samples)
    sightings[cluster_labels.of(sample.labels)].insert(sample.metric() == "recorded" ? Stage::kRecorded
                                                                                     : Stage::kScraped);
  const std::vector<Cluster> nodes = distinct_nodes(sightings);
  const auto meant = node_meant(request, nodes);
  if (!meant) return propagate(meant);

  const bool is_live = std::ranges::any_of(traces.samples, [&](const Sample& sample) {
    const Cluster cluster = cluster_labels.of(sample.labels);
    return sample.metric() == "live" && (cluster == *meant || becomes(sightings, cluster, *meant));
  });
  if (is_live) {
    return fail(ErrorCode::kConflict,
                "{} still reports, so it would alert again; switch it off or stop its agent first, or run gpuwitness "
                "set-healthy on it",
                sanitize(request.node));
  }
  std::vector<RetiredNode> retired;
  const alerting::Retirement retirement{
      .at = now, .by = sanitize(request.by, 100), .note = sanitize(request.note, 300)};
  for (const auto& [cluster, stages] : sightings) {
    // Fewer labels would match the namesakes as well.
    if (cluster == *meant || nodes.size() == 1) retired.push_back({request.name(), cluster, retirement});
  }
  return retired;
}

// Its labels are not called "node" and "cluster", which the scrape of the gateway might overwrite.
void write_retired(net::Exposition& out, const std::multimap<std::string, RetiredNode>& retired) {
  out.family("gpuwitness_node_retired", "gauge", "When an operator retired a node, in Unix seconds.");
  std::map<std::pair<std::string, std::string>, Time> latest;
  for (const auto& [name, node] : retired) {
    std::string values;  // as the rules' label_join() joins them
    for (const auto& [label, value] : node.cluster) values += value;
    latest[{name, values}] = std::max(latest[{name, values}], node.retirement.at);
  }
  for (const auto& [node, at] : latest)
    out.sample({{"retired_node", node.first}, {"retired_cluster", node.second}}, seconds(at.time_since_epoch()));
}

Result<> send_retirement(net::Url url, const std::string& token, const RetireRequest& request) {
  if (url.target.ends_with('/')) url.target.pop_back();
  url.target += kRetireRoute;
  net::Outgoing outgoing{"POST", url, {{"Content-Type", "application/json"}}, to_json_text(request)};
  if (!token.empty()) outgoing.headers.emplace_back("Authorization", "Bearer " + token);
  const auto reply = net::send(outgoing, 30s);
  if (!reply) return fail("{}\n  Give the gateway's address with --gateway URL.", reply.error().message);
  if (reply->status == 200) return {};
  if (reply->status == 401) return fail("the gateway wants its token; give it with --token-file FILE");
  const std::string why = from_json_text<ErrorReply>(reply->body).value_or(ErrorReply()).error;
  if (why.empty()) return fail("status {}; is --gateway the gateway's address?", reply->status);
  return fail("{}", sanitize(why));
}

}  // namespace gpuwitness::gateway
