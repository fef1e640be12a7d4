#include "cli/options.h"

#include <algorithm>

#include "base/text.h"
#include "base/time.h"
#include "platform/net/sockets.h"

namespace gpuwitness::cli {
namespace {

using enum ValueType;
constexpr auto kFlagOnly = Option::Scope::kFlagOnly;

// clang-format off
constexpr Option kOptions[] = {
    {"config", kText, "FILE", "", "A YAML file whose keys are these flags"},
    {"listen", kAddress, "HOST:PORT", "127.0.0.1:15133", "Where to serve"},
    {"state-dir", kText, "DIR", "", "The ledger and the control socket [/var/lib/gpuwitness; without root, ~/.local/state/gpuwitness]"},
    {"node-name", kText, "NAME", "", "The node label [$NODE_NAME, else the host name]"},
    {"kernel-log", kText, "SOURCE", "/dev/kmsg", "The device, a log file to follow, 'journal' or 'none'"},
    {"host-root", kText, "DIR", "/", "Where the node's proc/ and sys/ are"},
    {"nvidia-smi", kText, "PATH", "", "The program to ask [found on PATH, or under the GPU Operator's driver root]"},
    {"driver-root", kText, "DIR", "", "The root under which the driver is installed"},
    {"no-hardware-probe", kSwitch, "", "false", "Never run nvidia-smi"},
    {"interval", kDuration, "DURATION", "15s", "The time between observations"},
    {"probe-timeout", kDuration, "DURATION", "10s", "How long to wait for nvidia-smi"},
    {"frozen-after", kDuration, "DURATION", "15m", "How long power, temperature and clock may all stand still"},
    {"profile", kText, "FILE", "", "The qualified profile; a difference from it is an incident"},
    {"gpu-count", kNumber, "N", "", "How many GPUs there should be; a profile's gpu_count"},
    {"replay", kText, "FILE", "", "Play this recording in place of the hardware"},
    {"policy", kText, "FILE", "", "The site's class, action and repeat threshold per code"},
    {"notify", kSecretList, "CHANNEL=URL", "", "Send cards to feishu, dingtalk, wecom, slack or webhook; repeatable. @FILE stands for a URL in a file"},
    {"repeat", kDuration, "DURATION", "30m", "The time between reminders"},
    {"language", kLanguage, "en|zh", "en", "The language of cards"},
    {"node-url", kText, "URL", "", "A node's page, for links; {node} stands for its name, and 'none' for no link [http://{node}:15133/]"},
    {"fleet-url", kText, "URL", "", "The gateway's page, for a link on each card"},
    {"prometheus", kText, "URL", "", "Where the fleet's metrics are"},
    {"token-file", kText, "FILE", "", "Holds the token that webhooks, and changes over TCP, must bring"},
    {"expire-after", kDuration, "DURATION", "", "Close kernel incidents this long after their last line, repaired or not"},
    {"tls-cert", kText, "FILE", "", "The certificate for HTTPS, on the same port [a self-signed one]"},
    {"tls-key", kText, "FILE", "", "Its key"},
    {"compat", kList, "gpud,dcgm", "", "Also serve those tools' metric names"},
    {"skip-checks", kList, "LIST", "", "Checks of the fabric and the host to turn off; doctor lists them"},
    {"require-modules", kList, "LIST", "", "Kernel modules that must be loaded"},
    {"require-libraries", kList, "LIST", "", "Libraries that must be installed"},
    {"kubelet-dir", kText, "DIR", "/var/lib/kubelet", "Holds the kubelet's device-plugins/ and pod-resources/"},
    {"kubernetes", kSwitch, "", "false", "Write node conditions and Events to the API server, and ask it for pods' owners"},
    {"kube-api", kText, "URL", "", "The API server, outside a pod; it implies --kubernetes"},
    {"kube-credentials", kText, "DIR", "/var/run/secrets/kubernetes.io/serviceaccount", "Holds the files token and ca.crt"},
    {"device-plugin", kSwitch, "", "false", "Offer the GPUs that are in service to the kubelet"},
    {"device-list-strategy", kList, "LIST", "envvar", "How a container is told: envvar, volume-mounts, cdi-annotations, cdi-cri"},
    {"device-id-strategy", kText, "uuid|index", "uuid", "What a container is told"},
    {"cdi-kind", kText, "KIND", "nvidia.com/gpu", "The kind in the node's CDI specification"},
    {"pass-device-specs", kSwitch, "", "false", "Also give containers the device nodes"},
    {"mig-strategy", kText, "STRATEGY", "none", "Offer MIG devices: none, single or mixed"},
    {"replicas", kNumber, "N", "1", "Offer each GPU this many times, for time-slicing"},
    {"rename-shared", kSwitch, "", "false", "With replicas, end the resource's name in .shared"},
    {"share-memory", kSwitch, "", "false", "Offer aliyun.com/gpu-mem, one unit per GiB, in place of whole GPUs"},
    {"reboot-file", kText, "FILE", "", "Write this file, kured's sentinel, while remediate asks for a reboot"},
    {"slurm", kSwitch, "", "false", "Drain this node in Slurm while a GPU is out of service, and resume it; see --act"},
    {"slurm-node", kText, "NAME", "", "This node in Slurm [$SLURMD_NODENAME, else the node name without its domain]"},
    {"scontrol", kText, "PATH", "scontrol", "Slurm's command"},
    {"act", kSwitch, "", "false", "Drain, cordon and return nodes, and not only say what would be done"},
    {"notice-poll", kText, "VENDOR=URL", "", "Read notices from the metadata service of aws, gcp or azure"},
    {"instance", kText, "ID", "", "This machine in its cloud's notices"},
    {"kube-namespace", kText, "NAME", "", "Where the Lease and test Jobs are [the pod's own]"},
    {"budget", kNumber, "N", "1", "How many nodes may be under way at once"},
    {"breaker-percent", kNumber, "N", "10", "Stop when more than this share of the GPU nodes, and at least three, have failed"},
    {"drain-deadline", kDuration, "DURATION", "30m", "How long to go on evicting"},
    {"reboot-command", kText, "COMMAND", "", "Reboots the node that is added as its last argument [ask kured]"},
    {"reboot-deadline", kDuration, "DURATION", "2h", "How long to wait for the reboot and the agent's evidence"},
    {"test-job", kText, "CRONJOB", "", "A CronJob whose Job must succeed on the node before it is returned"},
    {"test-deadline", kDuration, "DURATION", "30m", "How long that Job may take, unless it says so itself"},

    {"caller", kText, "WHO", "", "Give the exit status and text that nagios, npd, prolog or kured expects", kFlagOnly},
    {"by", kText, "NAME", "", "Who says so, for the history [the user]", kFlagOnly},
    {"id", kText, "ID", "", "The notice's own name", kFlagOnly},
    {"text", kText, "TEXT", "", "What it says", kFlagOnly},
    {"close", kSwitch, "", "false", "Withdraw it", kFlagOnly},
    {"severity", kText, "SEVERITY", "degraded", "Or unhealthy", kFlagOnly},
    {"from", kText, "VENDOR", "", "FILE is from aws, gcp, azure, alibaba, tencent or volcengine", kFlagOnly},
    {"json", kSwitch, "", "false", "Print JSON", kFlagOnly},
    {"csv", kSwitch, "", "false", "Print CSV", kFlagOnly},
    {"losses", kSwitch, "", "false", "Show the GPU-hours lost in 28 days, and repeat offenders", kFlagOnly},
    {"gpu", kText, "GPU", "", "A GPU, by index, UUID or PCI address", kFlagOnly},
    {"incident", kText, "ID", "", "One incident", kFlagOnly},
    {"all", kSwitch, "", "false", "Every open incident", kFlagOnly},
    {"note", kText, "TEXT", "", "What was done, for the history", kFlagOnly},
    {"xid", kNumber, "CODE", "119", "The Xid to rehearse", kFlagOnly},
    {"for", kDuration, "DURATION", "", "How long", kFlagOnly},
    {"resume", kSwitch, "", "false", "End a pause now", kFlagOnly},
    {"output", kText, "FILE", "", "Where to write it", kFlagOnly},
    {"device-name", kText, "NAME", "", "The profile's device_name", kFlagOnly},
    {"driver-version", kText, "VERSION", "", "The profile's driver_version", kFlagOnly},
    {"compute-capability", kText, "X.Y", "", "The profile's compute_capability", kFlagOnly},
    {"memory-mib", kNumber, "MIB", "", "The profile's memory_mib", kFlagOnly},
};
// clang-format on

Result<std::string> check_switch(const std::string& word) {
  for (const std::string_view yes : {"true", "yes", "on", "1"}) {
    if (word == yes) return "true";
  }
  for (const std::string_view no : {"false", "no", "off", "0"}) {
    if (word == no) return "false";
  }
  return fail("it takes true or false; did you mean '{}'?", nearest(word, {"true", "false"}));
}

Result<std::string> check_duration(const std::string& word) {
  const auto duration = parse_duration(word);
  if (duration && *duration > 0ms) return word;
  std::string_view unit = word;
  const double number = consume_decimal(unit).value_or(0);
  unit = trim(unit);
  const std::string guess = fmt::format("{}{}", number,
                                        unit.empty()              ? "s"
                                        : unit.starts_with("mil") ? "ms"
                                                                  : unit.substr(0, 1));
  const bool guessed = !duration && parse_duration(guess) > 0ms;
  return fail("it takes a duration above zero with ms, s, m, h or d{}",
              guessed ? "; did you mean '" + guess + "'?" : ", such as 15s");
}

}  // namespace

std::span<const Option> options() { return kOptions; }

const Option* find_option(std::string_view name) {
  const auto* found = std::ranges::find(kOptions, name, &Option::name);
  return found == std::end(kOptions) ? nullptr : found;
}

std::string variable_name(const Option& option) {
  std::string variable = "GPUWITNESS_";
  for (const char c : option.name) variable += c == '-' ? '_' : static_cast<char>(c - 'a' + 'A');
  return variable;
}

Result<std::string> check_value(const Option& option, std::string_view value) {
  std::string word = lower(trim(value));
  switch (option.type) {
    case kSwitch:
      return check_switch(word);
    case kDuration:
      return check_duration(word);
    case kNumber:
      if (parse_integer<int>(word).value_or(-1) < 0) return fail("it takes a whole number");
      return word;
    case kAddress:
      if (net::parse_address(word)) return word;
      return fail("it takes HOST:PORT; did you mean '127.0.0.1:{}'?", parse_integer<uint16_t>(word).value_or(15133));
    case kLanguage:
      if (word == "en" || word == "zh") return word;
      return fail("it takes en or zh; did you mean '{}'?",
                  word.starts_with('c') || word.starts_with('z') ? "zh" : "en");
    case kSecretList:  // its errors must not repeat it, so its reader checks it
    case kList:
      return std::string(value);
    case kText:
      break;
  }
  if (word.empty() && option.name != "note") return fail("it needs a value");
  return std::string(value);
}

}  // namespace gpuwitness::cli
