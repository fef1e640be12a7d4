#include "cli/setup.h"

#include "apps/tools/profile_file.h"
#include "base/text.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

constexpr int kGracePeriodIntervals = 20;
constexpr size_t kMaxNodeNameBytes = 253;
constexpr size_t kMaxTokenFileBytes = 1 << 20;
constexpr size_t kMaxTokenBytes = 16 << 10;

template <class T>
Result<T> load_file(const std::string& path, Result<T> (*read)(const Document&)) {
  const auto document = load_document(path);
  if (!document) return propagate(document);
  auto value = read(*document);
  if (!value) return fail("{}: {}", sanitize(path), value.error().message);
  return value;
}

std::string node_name(const Arguments& arguments) {
  const std::string given = arguments.text(opt::kNodeName);
  return sanitize(given.empty() ? os::environment("NODE_NAME").value_or(os::host_name()) : given, kMaxNodeNameBytes);
}

Result<std::set<Check>> skipped_checks(const Arguments& arguments) {
  auto known = all_names<Check>();
  known.insert(known.end(), {"all", "none"});
  const auto words = arguments.choices(opt::kSkipChecks, known);
  if (!words) return propagate(words);
  std::set<Check> skipped;
  const bool skips_all = std::ranges::count(*words, "all") > 0;
  for (const std::string& word : skips_all ? known : *words) {
    if (const auto check = from_name<Check>(word)) skipped.insert(*check);
  }
  return skipped;
}

}  // namespace

OptionList observing_options(std::initializer_list<const Option*> more) {
  OptionList options(more);
  options.insert(options.end(), {&opt::kConfig, &opt::kLogLevel, &opt::kKernelLog, &opt::kHostRoot, &opt::kNvidiaSmi,
                                 &opt::kDriverRoot, &opt::kNoHardwareProbe, &opt::kInterval, &opt::kProbeTimeout});
  return options;
}

std::string state_dir(const Arguments& arguments) {
  if (std::string given = arguments.text(opt::kStateDir); !given.empty()) return given;
  if (::geteuid() == 0) return std::string(kSystemStateDir);
  if (const auto state = os::environment("XDG_STATE_HOME")) return os::join_path(*state, "gpuwitness");
  if (const auto home = os::environment("HOME")) return os::join_path(*home, ".local/state/gpuwitness");
  return std::string(kSystemStateDir);
}

std::string operator_name(const Arguments& arguments) {
  if (arguments.is_set(opt::kBy)) return arguments.text(opt::kBy);
  for (const char* variable : {"SUDO_USER", "LOGNAME", "USER"}) {
    if (const auto user = os::environment(variable)) return *user;
  }
  return fmt::format("uid {}", ::getuid());
}

Result<catalog::Policy> load_policy(const Arguments& arguments) {
  const std::string path = arguments.text(opt::kPolicy);
  return path.empty() ? catalog::Policy{} : load_file(path, catalog::read_policy);
}

Result<alerting::Options> notify_options(const Arguments& arguments, const std::string& default_node_url) {
  auto channels = alerting::parse_channels(arguments.list(opt::kNotify));
  if (!channels) return propagate(channels);
  auto pages = alerting::Pages::make(arguments.is_set(opt::kNodeUrl) ? arguments.text(opt::kNodeUrl) : default_node_url,
                                     arguments.text(opt::kFleetUrl));
  if (!pages) return propagate(pages);
  const auto zone = alerting::TimeZone::find(arguments.text(opt::kTimezone));
  if (!zone) return propagate(zone);
  for (alerting::Channel& channel : *channels) {
    channel.pages = *pages;
    channel.zone = *zone;
  }
  return alerting::Options{std::move(*channels),
                           catalog::Language::find(arguments.text(opt::kLanguage)).value_or(catalog::Language()),
                           arguments.duration(opt::kRepeat).value_or(0ms), std::move(*pages)};
}

Result<slurm::Options> slurm_options(const Arguments& arguments) {
  std::string node = arguments.text(opt::kSlurmNode);
  if (node.empty()) node = os::environment("SLURMD_NODENAME").value_or(std::string(before(node_name(arguments), ".")));
  return slurm::check_node_name(node).map(
      [&] { return slurm::Options{arguments.text(opt::kScontrol), node, arguments.is_on(opt::kAct)}; });
}

Result<std::string> load_token(const Arguments& arguments) {
  const std::string path = arguments.text(opt::kTokenFile);
  if (path.empty()) return "";
  const auto content = os::read_secret(path, kMaxTokenFileBytes);
  if (!content) return propagate(content);
  const std::string_view token = trim(*content);
  if (token.empty()) return fail("{} is empty; put a long random token into it", sanitize(path));
  const bool has_line_break = token.find_first_of("\r\n") != std::string_view::npos;
  if (has_line_break || token.size() > kMaxTokenBytes)
    return fail("no request can carry the token in {}; make it a single line of at most a few KiB", sanitize(path));
  return std::string(token);
}

Result<gpu::Options> hardware_options(const Arguments& arguments) {
  gpu::Options options{.host_root = arguments.text(opt::kHostRoot),
                       .nvidia_smi = arguments.text(opt::kNvidiaSmi),
                       .driver_root = arguments.text(opt::kDriverRoot),
                       .probe = !arguments.is_on(opt::kNoHardwareProbe)};
  auto skipped = skipped_checks(arguments);
  if (!skipped) return propagate(skipped);
  options.host = {std::move(*skipped), arguments.list(opt::kRequireModules), arguments.list(opt::kRequireLibraries),
                  arguments.text(opt::kKubeletDir), arguments.text(opt::kIpmitool)};
  options.interval = arguments.duration(opt::kInterval).value_or(options.interval);
  options.timeout = arguments.duration(opt::kProbeTimeout).value_or(options.timeout);
  if (!os::is_folder(options.host_root)) {
    return fail("host-root cannot be '{}': it takes the folder that holds the node's proc/ and sys/",
                sanitize(options.host_root));
  }
  return options;
}

Result<health::Settings> health_settings(const Arguments& arguments) {
  auto policy = load_policy(arguments);
  if (!policy) return propagate(policy);
  std::optional<Profile> profile;
  if (const std::string path = arguments.text(opt::kProfile); !path.empty()) {
    auto loaded = load_file(path, tools::read_profile);
    if (!loaded) return propagate(loaded);
    profile = std::move(*loaded);
  }
  if (const int count = arguments.number(opt::kGpuCount).value_or(0); count > 0) {
    profile = profile.value_or(Profile());
    profile->gpu_count = count;
  }
  auto skipped = skipped_checks(arguments);
  if (!skipped) return propagate(skipped);
  return health::Settings{.node = node_name(arguments),
                          .policy = std::move(*policy),
                          .reads_log = arguments.text(opt::kKernelLog) != "none",
                          .probes_hardware = !arguments.is_on(opt::kNoHardwareProbe),
                          .expire_after = arguments.duration(opt::kExpireAfter),
                          .frozen_after = arguments.duration(opt::kFrozenAfter).value_or(0ms),
                          .profile = std::move(profile),
                          .requires_test = arguments.is_on(opt::kRequireVerify),
                          .skipped = std::move(*skipped),
                          .grace_period = kGracePeriodIntervals * arguments.duration(opt::kInterval).value_or(0ms)};
}

Result<tools::NodeSetup> node_setup(const Arguments& arguments) {
  auto hardware = hardware_options(arguments);
  if (!hardware) return propagate(hardware);
  auto settings = health_settings(arguments);
  if (!settings) return propagate(settings);
  return tools::NodeSetup{arguments.text(opt::kKernelLog), std::move(*hardware), std::move(*settings)};
}

}  // namespace gpuwitness::cli
