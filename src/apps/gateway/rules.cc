#include "apps/gateway/rules.h"

#include <algorithm>

#include "base/built_in.h"
#include "base/text.h"

namespace gpuwitness::gateway {
namespace {

// It stands in YAML and in a template of Go, and "#" and the alert's name follow it.
Result<> check_runbook_url(const std::string& url) {
  constexpr size_t kMaxUrlBytes = 300;
  if (url.size() <= kMaxUrlBytes && has_only_alnum_and(url, "-._~:/?=&%+")) return {};
  return fail(
      "runbook-url takes the address of your copy of runbook.md, without a password or #, and with other characters "
      "than letters, digits and -._~:/?=&+ written as %XX");
}

}  // namespace

Result<std::string> write_rules(RuleSet set, const RuleOptions& options) {
  const auto checked = check_label_names("keep-labels", options.kept_labels).and_then([&] {
    return check_runbook_url(options.runbook_url);
  });
  if (!checked) return propagate(checked);

  std::string kept;
  std::string quoted;
  std::string same;
  const std::vector<std::string>& cluster = options.cluster_labels.names();
  for (const std::string& label : options.kept_labels) {
    if (std::ranges::count(cluster, label) == 0) kept += ", " + label;
  }
  for (const std::string& label : cluster) {
    quoted += fmt::format(R"(, "{}")", label);
    same += fmt::format(" (eq .Labels.{0} $labels.{0})", label);
  }
  const std::pair<std::string_view, std::string> placeholders[] = {{"@CLUSTER@", options.cluster_labels.listed()},
                                                                   {"@KEPT@", kept},
                                                                   {"@QUOTED_CLUSTER@", quoted},
                                                                   {"@SAME_CLUSTER@", same},
                                                                   {"@RUNBOOK@", options.runbook_url}};
  std::string text(rule_file(set == RuleSet::kAgents ? "rules.yml" : "dcgm-rules.yml"));
  for (const auto& [placeholder, value] : placeholders) text = replace_all(text, placeholder, value);
  return text;
}

}  // namespace gpuwitness::gateway
