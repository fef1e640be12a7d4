#include "apps/gateway/prometheus/cluster.h"

#include <algorithm>

#include "apps/gateway/prometheus/promql.h"
#include "base/text.h"

namespace gpuwitness::gateway {

Result<> check_label_names(std::string_view flag, const std::vector<std::string>& names) {
  constexpr size_t kMaxLabels = 16;
  constexpr std::string_view kTaken[] = {"node",  "pci",    "gpu",      "uuid",      "UUID",     "Hostname", "hostname",
                                         "drill", "advice", "severity", "alertname", "instance", "fault",    "xid"};
  if (names.size() > kMaxLabels) return fail("{} takes at most {} labels", flag, kMaxLabels);
  for (const std::string& name : names) {
    if (name.empty() || is_digit(name[0]) || name.starts_with("__") || !has_only_alnum_and(name, "_"))
      return fail("{} cannot have '{}': it takes names of labels, such as team or cluster_id", flag, sanitize(name));
    if (std::ranges::count(kTaken, name) > 0)
      return fail("{} cannot have {}, which the rules use themselves", flag, name);
  }
  return {};
}

Result<ClusterLabels> ClusterLabels::make(std::vector<std::string> names) {
  std::erase(names, "none");
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return check_label_names("cluster-labels", names).map([&] {
    ClusterLabels labels;
    labels.names_ = std::move(names);
    return labels;
  });
}

Cluster ClusterLabels::of(const Labels& labels) const {
  Cluster cluster;
  for (const std::string& name : names_) {
    const auto found = labels.find(name);
    if (found != labels.end() && !found->second.empty()) cluster[name] = sanitize(found->second, 253);
  }
  return cluster;
}

std::string ClusterLabels::listed() const { return names_.empty() ? "" : ", " + join(names_, ", "); }

std::string ClusterLabels::matchers(const std::string& node, const Cluster& cluster) const {
  std::string text = "node=" + string_literal(node);
  for (const std::string& name : names_)
    text += fmt::format(",{}={}", name, string_literal(cluster.contains(name) ? cluster.at(name) : ""));
  return text;
}

std::string name_of(const Cluster& cluster) {
  std::vector<std::string> values;
  for (const auto& [label, value] : cluster) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
  return join(values, "/");
}

bool is_compatible(const Cluster& a, const Cluster& b) {
  return std::ranges::all_of(
      a, [&](const auto& label) { return !b.contains(label.first) || b.at(label.first) == label.second; });
}

}  // namespace gpuwitness::gateway
