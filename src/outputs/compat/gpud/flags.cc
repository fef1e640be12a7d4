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
  std::string_view commands = "run";
  std::string_view ours = {};
  bool takes_value = true;
};

constexpr std::string_view kAll = "run scan status set-healthy";
constexpr Flag kFlags[] = {
    {"--listen-address", "run", "--listen"},
    {"--data-dir", "run status set-healthy", "--state-dir"},
    {"--components", "run", "--skip-checks"},
    {"--server", "set-healthy"},
    {"--log-level", kAll},
    {"-l", kAll},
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

// The checks of the components that the list does not enable. The kernel log and the GPUs are always watched.
std::string skipped_by(std::string_view list) {
  std::set<const Component*> on;
  std::set<const Component*> off;
  bool all = false;
  for (std::string_view word : split(list, ",")) {
    word = trim(word);
    const bool disables = consume(word, "-");
    if (word.empty() || word == "*" || word == "all") {
      all = true;
      continue;
    }
    const Component* one = find_component(word);
    if (one == nullptr)
      os::log("--components: ignoring '{}', which is no component of gpud's own", sanitize(word, 100));
    if (one != nullptr) (disables ? off : on).insert(one);
  }
  auto skipped = all_names<Check>();
  std::erase(skipped, name(Check::kSwitches));
  for (const Component& one : components()) {
    if (off.contains(&one) || (!all && !on.empty() && !on.contains(&one))) continue;
    for (const Check check : one.checks) std::erase(skipped, name(check));
  }
  return skipped.empty() ? "none" : join(skipped, ",");
}

// Dropping another node's address would close this node's incidents.
Result<> check_server(const std::string& server) {
  const auto url = net::parse_url(server);
  const std::string host = url ? url->address.host : "";
  if (host == "localhost" || host == "127.0.0.1" || host == "::1") return {};
  return fail("set-healthy talks only to this node's agent; run it on that node, or use its route with the token");
}

}  // namespace

std::string from_gpud_command(const std::string& command) {
  constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
      {"set-health", "set-healthy"}, {"check", "scan"}, {"s", "scan"}, {"st", "status"}};
  const auto* alias = std::ranges::find(kAliases, command, &std::pair<std::string_view, std::string_view>::first);
  return alias == std::end(kAliases) ? command : std::string(alias->second);
}

std::string counterpart_of(const std::string& command) {
  return command == "inject-fault" ? "drill" : command == "machine-info" ? "snapshot" : command;
}

Result<std::vector<std::string>> from_gpud_flags(std::string_view command, const std::vector<std::string>& words) {
  std::vector<std::string> kept;
  std::vector<std::string> dropped;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const auto* flag = std::ranges::find(kFlags, before(*word, "="), &Flag::name);
    const bool is_literal = std::ranges::count(kept, "--") > 0 || (!kept.empty() && kept.back() == "--note");
    if (is_literal || flag == std::end(kFlags) || std::ranges::count(split(flag->commands, " "), command) == 0) {
      kept.push_back(*word);
      continue;
    }
    Result<std::string> value = std::string(after(*word, "="));
    if (flag->takes_value && !contains(*word, "=")) {
      ++word;
      if (word == words.end() || word->starts_with("--")) return fail("{} needs a value", flag->name);
      value = *word;
    }
    if (flag->name == "--components") value = skipped_by(*value);
    if (flag->name == "--server") value = check_server(*value).map([] { return std::string(); });
    if (!value) return propagate(value);
    if (flag->ours.empty()) {
      dropped.emplace_back(flag->name);
    } else {
      kept.insert(kept.end(), {std::string(flag->ours), *value});
    }
  }
  if (!dropped.empty()) os::log("ignoring gpud's {}; see docs/migrating.md", join(dropped, ", "));
  return kept;
}

}  // namespace gpuwitness::compat
