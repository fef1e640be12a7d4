#include "outputs/compat/gpud/flags.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "outputs/compat/gpud/components.h"
#include "platform/net/url.h"
#include "platform/os/log.h"

namespace gpuwitness::compat {
namespace {

struct Flag {
  std::string_view name;
  std::string_view commands = "run";  // those that have it, separated by spaces
  std::string_view ours = {};         // empty: it is dropped
  bool takes_value = true;
};

constexpr Flag kFlags[] = {
    {"--listen-address", "run", "--listen"},
    {"--data-dir", "run status set-healthy", "--state-dir"},
    {"--components", "run", "--skip-checks"},
    {"--server", "set-healthy"},
    {"--log-level", "run scan", "--log-level"},
    {"-l", "run scan", "--log-level"},
    {"--log-level", "status set-healthy"},
    {"-l", "status set-healthy"},
    {"--log-file"},
    {"--db-in-memory", "run", {}, false},
    {"--pprof", "run", {}, false},
    {"--enable-auto-update", "run", {}, false},
    {"--auto-update-exit-code"},
    {"--version-file"},
    {"--endpoint"},
    {"--token"},
    {"--machine-id"},
    {"--plugin-specs-file"},
    {"--gpu-count", "scan"},
    {"--xid-reboot-threshold", "run scan"},
    {"--xid-thresholds", "run scan"},
    {"--sxid-thresholds", "run scan"},
    {"--xid-lookback-period", "run scan"},
    {"--sxid-lookback-period", "run scan"},
    {"--events-retention-period"},
    {"--metrics-retention-period"},
    {"--retention-period"},
    {"--threshold-celsius-slowdown-margin", "run scan"},
    {"--nvlink-expected-link-states", "run scan"},
    {"--infiniband-expected-port-states", "run scan"},
};

// gpud's --components: names enable components, names after "-" disable them, and "*" or "all" enables the rest.
struct ComponentSelection {
  std::set<const Component*> enabled;
  std::set<const Component*> disabled;
  bool all = false;

  bool includes(const Component& component) const {
    return !disabled.contains(&component) && (all || enabled.empty() || enabled.contains(&component));
  }
};

ComponentSelection read_selection(std::string_view list) {
  ComponentSelection selection;
  for (std::string_view word : split(list, ",")) {
    word = trim(word);
    const bool disables = consume(word, "-");
    const Component* component = find_component(word);
    if (word.empty() || word == "*" || word == "all") {
      selection.all = true;
    } else if (component == nullptr) {
      os::log("--components: ignoring '{}', which is no component of gpud's own", sanitize(word, 100));
    } else if (disables) {
      selection.disabled.insert(component);
    } else {
      selection.enabled.insert(component);
    }
  }
  return selection;
}

// The value of --skip-checks for gpud's --components. The kernel log, the GPUs and the switches are always watched.
std::string checks_to_skip(std::string_view list) {
  const ComponentSelection selection = read_selection(list);
  auto skipped = all_names<Check>();
  std::erase(skipped, name(Check::kSwitches));
  for (const Component& component : components()) {
    if (!selection.includes(component)) continue;
    for (const Check check : component.checks) std::erase(skipped, name(check));
  }
  return skipped.empty() ? "none" : join(skipped, ",");
}

// If --server with another node's address were dropped, the command would close this node's incidents.
Result<> check_server(const std::string& server) {
  const auto url = net::parse_url(server);
  const std::string host = url ? url->address.host : "";
  if (host == "localhost" || host == "127.0.0.1" || host == "::1") return {};
  return fail("set-healthy talks only to this node's agent; run it on that node, or use its route with the token");
}

// Null if `word` is no flag that gpud has for `command`.
const Flag* find_flag(std::string_view command, std::string_view word) {
  const auto* found = std::ranges::find_if(kFlags, [&](const Flag& flag) {
    return flag.name == before(word, "=") && std::ranges::count(split(flag.commands, " "), command) > 0;
  });
  return found == std::end(kFlags) ? nullptr : found;
}

// Our words for one of gpud's flags; none if it is dropped.
Result<std::vector<std::string>> translate_flag(const Flag& flag, std::string value) {
  if (flag.name == "--server") {
    if (const auto checked = check_server(value); !checked) return propagate(checked);
  }
  if (flag.name == "--components") value = checks_to_skip(value);
  constexpr std::string_view kLevelsOnlyInGpud[] = {"", "warn", "error", "dpanic", "panic", "fatal"};
  if (flag.ours == "--log-level") value = lower(value);
  const bool is_foreign_level = flag.ours == "--log-level" && std::ranges::count(kLevelsOnlyInGpud, value) > 0;
  if (flag.ours.empty() || is_foreign_level) return std::vector<std::string>();
  return std::vector{std::string(flag.ours), std::move(value)};
}

}  // namespace

std::string from_gpud_command(const std::string& command) {
  constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
      {"set-health", "set-healthy"}, {"check", "scan"}, {"s", "scan"}, {"st", "status"}};
  const auto* alias = std::ranges::find(kAliases, command, &std::pair<std::string_view, std::string_view>::first);
  return alias == std::end(kAliases) ? command : std::string(alias->second);
}

std::string counterpart_of(const std::string& command) {
  if (command == "inject-fault") return "drill";
  return command == "machine-info" ? "snapshot" : command;
}

Result<std::vector<std::string>> from_gpud_flags(std::string_view command, const std::vector<std::string>& words) {
  std::vector<std::string> kept;
  std::vector<std::string> dropped;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const bool is_literal = std::ranges::count(kept, "--") > 0 || (!kept.empty() && kept.back() == "--note");
    const Flag* flag = is_literal ? nullptr : find_flag(command, *word);
    if (flag == nullptr) {
      kept.push_back(*word);
      continue;
    }
    std::string value(after(*word, "="));
    if (flag->takes_value && !contains(*word, "=")) {
      ++word;
      if (word == words.end() || word->starts_with("--")) return fail("{} needs a value", flag->name);
      value = *word;
    }
    const auto ours = translate_flag(*flag, std::move(value));
    if (!ours) return propagate(ours);
    if (ours->empty()) dropped.emplace_back(flag->name);
    kept.insert(kept.end(), ours->begin(), ours->end());
  }
  if (!dropped.empty()) os::log("ignoring gpud's {}; see docs/migrating.md", join(dropped, ", "));
  return kept;
}

}  // namespace gpuwitness::compat
