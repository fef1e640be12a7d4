#include "apps/gateway/impact.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace gpuwitness::gateway {
namespace {

using alerting::GpuLine;
using alerting::Notification;

constexpr size_t kMaxOwners = 16;

// An owner's pods on this node, and the query that counts all of its pods in the cluster.
struct Owner {
  std::set<std::string> pods;
  std::string count_query;
};
using Owners = std::map<std::string, Owner>;  // by the name that the notification shows

// The notification's line for the sample's GPU, which is added if there is none.
GpuLine& find_or_add_gpu(Notification& notification, const Sample& sample) {
  const alerting::Subject gpu{parse_pci(sample.label({"pci", "pci_bus_id"})), parse_integer<int>(sample.label({"gpu"})),
                              sample.label({"uuid", "UUID"})};
  const auto found = std::ranges::find_if(notification.gpus, [&](const GpuLine& line) { return line.same_gpu(gpu); });
  return found != notification.gpus.end() ? *found : notification.gpus.emplace_back(GpuLine{gpu});
}

void add_agents_pods(Prometheus& prometheus, Notification& notification, Owners& owners) {
  for (const Sample& sample :
       prometheus.query_details(fmt::format("gpuwitness_gpu_workload{{node={}}}", string_literal(notification.node)))) {
    const std::string namespace_name = sample.label({"workload_namespace"});
    const std::string prefix = namespace_name.empty() ? "" : namespace_name + "/";
    const std::string pod = sample.label({"workload_pod"});
    const std::string owner = sample.label({"owner"});
    const std::string kind = sample.label({"owner_kind"});
    find_or_add_gpu(notification, sample)
        .work.push_back(pod.empty() ? fmt::format("{} {}", kind, owner) : prefix + pod);
    if (owner.empty() || pod.empty()) continue;
    Owner& entry = owners[fmt::format("{} {}{}", kind, prefix, owner)];
    entry.pods.insert(pod);
    entry.count_query = fmt::format(
        "count(count by (workload_pod) (gpuwitness_gpu_workload{{workload_namespace={},owner_kind={},owner={}}}))",
        string_literal(namespace_name), string_literal(kind), string_literal(owner));
  }
}

// dcgm-exporter names no owner, so it is guessed from the pod's name.
struct GuessedOwner {
  std::string_view name;
  std::string_view suffix_pattern;  // a regular expression for the rest of its pods' names
};

std::string_view last_part(std::string_view name) { return name.substr(name.rfind('-') + 1); }
std::string_view without_last_part(std::string_view name) { return name.substr(0, name.rfind('-')); }

// Kubernetes makes a ReplicaSet's hash from an alphabet without vowels.
bool is_template_hash(std::string_view part) {
  return part.size() >= 6 && part.size() <= 10 && part.find_first_of("aeiou") == std::string_view::npos;
}

// A Deployment's pod is NAME-HASH-XXXXX, a Job's or DaemonSet's NAME-XXXXX, and a StatefulSet's NAME-ORDINAL.
GuessedOwner guess_owner(std::string_view pod) {
  if (!contains(pod, "-")) return {pod, ""};
  const std::string_view stem = without_last_part(pod);
  if (last_part(pod).size() == 5) {
    if (contains(stem, "-") && is_template_hash(last_part(stem)))
      return {without_last_part(stem), "-[^-]{6,10}-[^-]{5}"};
    return {stem, "-[^-]{5}"};
  }
  if (parse_integer<int>(last_part(pod))) return {stem, "-[0-9]+"};
  return {pod, ""};
}

void add_dcgm_pods(Prometheus& prometheus, Notification& notification, Owners& owners) {
  constexpr std::string_view kSeries = "__name__=~'DCGM_FI_DEV_GPU_UTIL|DCGM_FI_DEV_GPU_TEMP'";
  for (const Sample& sample : prometheus.query_details(
           fmt::format("{{{0},Hostname={1}}} or {{{0},hostname={1}}}", kSeries, string_literal(notification.node)))) {
    GpuLine& line = find_or_add_gpu(notification, sample);
    // Unless Prometheus honours the exporter's labels, "pod" is the exporter's own.
    const std::string_view label_prefix = sample.labels.contains("exported_pod") ? "exported_" : "";
    const std::string pod = sample.label({"exported_pod", "pod"});
    const std::string namespace_name = sample.label({"exported_namespace", "namespace"});
    if (pod.empty() || contains(pod, "dcgm-exporter")) continue;
    line.work.push_back(fmt::format("{}/{}", namespace_name, pod));
    const auto [name, suffix_pattern] = guess_owner(pod);
    Owner& entry = owners[fmt::format("{}/{}", namespace_name, name)];
    entry.pods.insert(pod);
    entry.count_query =
        fmt::format("count(count by ({0}pod) ({{{1},{0}namespace={2},{0}pod=~{3}}}))", label_prefix, kSeries,
                    string_literal(namespace_name), string_literal(regex_literal(name) + std::string(suffix_pattern)));
  }
}

}  // namespace

void add_impact(Prometheus& prometheus, Notification& notification) {
  for (const Sample& sample :
       prometheus.query_details(fmt::format("gpuwitness_gpu_info{{node={}}}", string_literal(notification.node))))
    find_or_add_gpu(notification, sample);
  Owners owners;
  add_agents_pods(prometheus, notification, owners);
  if (std::ranges::all_of(notification.gpus, [](const GpuLine& line) { return line.work.empty(); }))
    add_dcgm_pods(prometheus, notification, owners);
  for (GpuLine& line : notification.gpus) {
    std::ranges::sort(line.work);
    line.work.erase(std::unique(line.work.begin(), line.work.end()), line.work.end());
  }
  std::ranges::sort(notification.gpus, {}, [](const GpuLine& line) { return std::pair(line.pci, line.index); });
  for (const auto& [name, owner] : owners) {
    const auto total =
        notification.owners.size() < kMaxOwners ? prometheus.query_details(owner.count_query) : std::vector<Sample>();
    notification.owners.push_back({name, static_cast<int>(owner.pods.size()),
                                   total.empty() ? std::nullopt : std::optional(static_cast<int>(total[0].value))});
  }
}

}  // namespace gpuwitness::gateway
