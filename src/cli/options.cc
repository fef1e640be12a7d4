#include "cli/options.h"

#include "base/text.h"
#include "base/time.h"
#include "catalog/language.h"
#include "platform/net/sockets.h"

namespace gpuwitness::cli {
namespace {

// clang-format off
constexpr const Option* kAllOptions[] = {
    &opt::kConfig, &opt::kLogLevel, &opt::kListen, &opt::kStateDir, &opt::kNodeName, &opt::kKernelLog, &opt::kHostRoot,
    &opt::kNvidiaSmi, &opt::kDriverRoot, &opt::kNoHardwareProbe, &opt::kInterval, &opt::kProbeTimeout,
    &opt::kFrozenAfter, &opt::kProfile, &opt::kGpuCount, &opt::kRequireVerify, &opt::kReplay, &opt::kPolicy, &opt::kNotify, &opt::kRepeat,
    &opt::kLanguage, &opt::kTimezone, &opt::kNodeUrl, &opt::kFleetUrl, &opt::kPrometheus, &opt::kPrometheusTokenFile,
    &opt::kPrometheusHeadersFile, &opt::kPrometheusCaFile, &opt::kPrometheusCertFile, &opt::kPrometheusKeyFile,
    &opt::kStoreLag, &opt::kClusterLabels, &opt::kKeepLabels, &opt::kRunbookUrl, &opt::kNoToken, &opt::kGateway,
    &opt::kTokenFile, &opt::kExpireAfter,
    &opt::kTlsCert, &opt::kTlsKey, &opt::kCompat, &opt::kSkipChecks, &opt::kRequireModules, &opt::kRequireLibraries, &opt::kIpmitool,
    &opt::kKubeletDir, &opt::kKubernetes, &opt::kKubeApi, &opt::kKubeCredentials, &opt::kDevicePlugin,
    &opt::kDeviceListStrategy, &opt::kDeviceIdStrategy, &opt::kCdiKind, &opt::kToolkitDir, &opt::kPassDeviceSpecs, &opt::kMigStrategy,
    &opt::kReplicas, &opt::kRenameShared, &opt::kShareMemory, &opt::kRebootFile, &opt::kSlurm, &opt::kSlurmNode,
    &opt::kScontrol, &opt::kAct, &opt::kNoticePoll, &opt::kInstance, &opt::kKubeNamespace, &opt::kBudget, &opt::kDeviceTaint,
    &opt::kBreakerPercent, &opt::kDrainDeadline, &opt::kRebootCommand, &opt::kRebootDeadline, &opt::kTestJob,
    &opt::kTestDeadline, &opt::kCaller, &opt::kBy, &opt::kId, &opt::kText, &opt::kClose, &opt::kSeverity, &opt::kFrom,
    &opt::kSince, &opt::kUntil,
    &opt::kJson, &opt::kCsv, &opt::kSpreadsheet, &opt::kLosses, &opt::kSlow, &opt::kGpu, &opt::kIncident, &opt::kAll, &opt::kNote, &opt::kXid,
    &opt::kFor, &opt::kForce, &opt::kDeadline, &opt::kJob, &opt::kResume, &opt::kOutput, &opt::kDeviceName, &opt::kDriverVersion, &opt::kComputeCapability,
    &opt::kMemoryMib, &opt::kDcgm,
};
// clang-format on

Result<std::string> check_switch(const std::string& word) {
  for (const std::string_view yes : {"true", "yes", "on", "1"}) {
    if (word == yes) return "true";
  }
  for (const std::string_view no : {"false", "no", "off", "0"}) {
    if (word == no) return "false";
  }
  return fail("it takes true or false{}", suggestion(word, {"true", "false"}, ""));
}

// "5s" for "5", "5m" for "5 minutes". The result need not be a valid duration.
std::string guess_duration(std::string_view word) {
  const double number = consume_decimal(word).value_or(0);
  const std::string_view unit = trim(word);
  if (unit.empty()) return fmt::format("{}s", number);
  if (unit.starts_with("mil")) return fmt::format("{}ms", number);
  return fmt::format("{}{}", number, unit.front());
}

Result<std::string> check_duration(const std::string& word) {
  const auto duration = parse_duration(word);
  if (duration && *duration > 0ms) return word;
  const std::string guess = guess_duration(word);
  const bool guess_helps = !duration && parse_duration(guess).value_or(0ms) > 0ms;
  return fail("it takes a duration above zero with ms, s, m, h or d{}",
              guess_helps ? "; did you mean '" + guess + "'?" : ", such as 15s");
}

Result<std::string> check_language(const std::string& word) {
  if (catalog::Language::find(word)) return word;
  const bool may_mean_chinese = word.starts_with('c') || word.starts_with('z');  // cn, chinese, zh_CN
  return fail("it takes {}; did you mean '{}'?", join(catalog::Language::all_names(), " or "),
              may_mean_chinese ? "zh" : "en");
}

}  // namespace

std::span<const Option* const> all_options() { return kAllOptions; }

std::string variable_name(const Option& option) {
  std::string variable = "GPUWITNESS_";
  for (const char c : option.name) variable += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
  return variable;
}

Result<std::string> check_value(const Option& option, std::string_view value) {
  std::string word = lower(trim(value));
  switch (option.type) {
    case ValueType::kSwitch:
      return check_switch(word);
    case ValueType::kDuration:
      return check_duration(word);
    case ValueType::kNumber:
      if (parse_integer<int>(word).value_or(-1) < 0) return fail("it takes a whole number");
      return word;
    case ValueType::kAddress:
      if (net::parse_address(word)) return word;
      return fail("it takes HOST:PORT; did you mean '127.0.0.1:{}'?", parse_integer<uint16_t>(word).value_or(15133));
    case ValueType::kLanguage:
      return check_language(word);
    case ValueType::kSecretList:  // an error from here would repeat the value, so its reader checks it
    case ValueType::kList:
      return std::string(value);
    case ValueType::kText:
      break;
  }
  if (word.empty() && &option != &opt::kNote) return fail("it needs a value");
  return std::string(value);
}

}  // namespace gpuwitness::cli
