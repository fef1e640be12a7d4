// Every option, as a constant. The constants drive the flags, the configuration file, the environment and the help.
//
// To add one, define it here, list it in options.cc, and name it in each command that takes it.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpuwitness::cli {

enum class ValueType : uint8_t { kSwitch, kText, kDuration, kNumber, kAddress, kLanguage, kList, kSecretList };

struct Option {
  enum class Scope : uint8_t {
    kSetting,  // also a key of --config and a variable GPUWITNESS_<NAME>
    kFlagOnly,
  };

  std::string_view name;
  ValueType type;
  std::string_view placeholder;    // stands for the value in the help
  std::string_view default_value;  // empty if there is none, or if it depends on the machine
  std::string_view help;
  Scope scope;

  bool is_setting() const { return scope == Scope::kSetting; }
  bool is_list() const { return type == ValueType::kList || type == ValueType::kSecretList; }
};

// An option whose value type the compiler knows, so that reading a duration as a switch does not compile.
template <ValueType kType>
struct TypedOption : Option {
  constexpr TypedOption(std::string_view flag, std::string_view value_name, std::string_view default_text,
                        std::string_view meaning, Scope where = Scope::kSetting)
      : Option{flag, kType, value_name, default_text, meaning, where} {}
};

using SwitchOption = TypedOption<ValueType::kSwitch>;
using TextOption = TypedOption<ValueType::kText>;
using DurationOption = TypedOption<ValueType::kDuration>;
using NumberOption = TypedOption<ValueType::kNumber>;
using AddressOption = TypedOption<ValueType::kAddress>;
using LanguageOption = TypedOption<ValueType::kLanguage>;
using ListOption = TypedOption<ValueType::kList>;
using SecretListOption = TypedOption<ValueType::kSecretList>;  // no error may repeat its value

// An option's identity is the address of its constant.
using OptionList = std::vector<const Option*>;

namespace opt {

constexpr auto kFlagOnly = Option::Scope::kFlagOnly;

// clang-format off
// The agent, and every command that observes.
inline constexpr TextOption kConfig{"config", "FILE", "", "A YAML file whose keys are these flags"};
inline constexpr TextOption kLogLevel{"log-level", "info|debug", "info",
    "With debug, the log also says what was run and why each decision was taken"};
inline constexpr AddressOption kListen{"listen", "HOST:PORT", "127.0.0.1:15133", "Where to serve"};
inline constexpr TextOption kStateDir{"state-dir", "DIR", "",
    "The ledger and the control socket [/var/lib/gpuwitness; without root, ~/.local/state/gpuwitness]"};
inline constexpr TextOption kNodeName{"node-name", "NAME", "", "The node label [$NODE_NAME, else the host name]"};
inline constexpr TextOption kKernelLog{"kernel-log", "SOURCE", "/dev/kmsg",
    "The device, a log file to follow, 'journal' or 'none'"};
inline constexpr TextOption kHostRoot{"host-root", "DIR", "/", "Where the node's proc/ and sys/ are"};
inline constexpr TextOption kNvidiaSmi{"nvidia-smi", "PATH", "",
    "The program to ask [found on PATH, or under the GPU Operator's driver root]"};
inline constexpr TextOption kDriverRoot{"driver-root", "DIR", "", "The root under which the driver is installed"};
inline constexpr SwitchOption kNoHardwareProbe{"no-hardware-probe", "", "false", "Never run nvidia-smi"};
inline constexpr DurationOption kInterval{"interval", "DURATION", "15s", "The time between observations"};
inline constexpr DurationOption kProbeTimeout{"probe-timeout", "DURATION", "10s", "How long to wait for nvidia-smi"};
inline constexpr DurationOption kFrozenAfter{"frozen-after", "DURATION", "15m",
    "How long power, temperature and clock may all stand still"};
inline constexpr TextOption kProfile{"profile", "FILE", "",
    "The qualified profile; a difference from it is an incident"};
inline constexpr NumberOption kGpuCount{"gpu-count", "N", "", "How many GPUs there should be; a profile's gpu_count"};
inline constexpr SwitchOption kRequireVerify{"require-verify", "", "false",
    "Keep a repaired GPU out of service until it passes gpuwitness verify"};
inline constexpr TextOption kReplay{"replay", "FILE", "", "Play this recording in place of the hardware"};
inline constexpr TextOption kPolicy{"policy", "FILE", "", "The site's class and action per code or kind, and its thresholds"};

// Notifications, and serving.
inline constexpr SecretListOption kNotify{"notify", "CHANNEL=URL", "",
    "Send messages to feishu, dingtalk, wecom, slack, teams, pagerduty or webhook; repeatable. @FILE stands for a URL in a file"};
inline constexpr DurationOption kRepeat{"repeat", "DURATION", "30m", "The time between reminders"};
inline constexpr LanguageOption kLanguage{"language", "LANGUAGE", "en", "The language of messages, such as en or zh"};
inline constexpr TextOption kTimezone{"timezone", "ZONE", "UTC",
    "The time zone of messages, such as Asia/Shanghai or +08:00"};
inline constexpr TextOption kNodeUrl{"node-url", "URL", "",
    "A node's page, for links, with {node} and {cluster}; or 'none' [http://{node}:15133/]"};
inline constexpr TextOption kFleetUrl{"fleet-url", "URL", "", "The gateway's page, for a link in each message"};
inline constexpr TextOption kTokenFile{"token-file", "FILE", "",
    "Holds the token that webhooks, and changes over TCP, must bring"};
inline constexpr DurationOption kExpireAfter{"expire-after", "DURATION", "",
    "Close kernel incidents this long after their last line, repaired or not"};
inline constexpr TextOption kTlsCert{"tls-cert", "FILE", "",
    "The certificate for HTTPS, on the same port [a self-signed one]"};
inline constexpr TextOption kTlsKey{"tls-key", "FILE", "", "Its key"};
inline constexpr ListOption kCompat{"compat", "gpud,dcgm", "", "Also serve those tools' metric names"};

// The fleet.
inline constexpr TextOption kPrometheus{"prometheus", "URL", "",
    "Where the fleet's metrics are: Prometheus, or a store with its API. @FILE stands for a URL in a file"};
inline constexpr TextOption kPrometheusTokenFile{"prometheus-token-file", "FILE", "", "Holds its bearer token"};
inline constexpr TextOption kPrometheusHeadersFile{"prometheus-headers-file", "FILE", "",
    "Holds headers for it, one on each line, such as X-Scope-OrgID: team-a"};
inline constexpr TextOption kPrometheusCaFile{"prometheus-ca-file", "FILE", "",
    "The authorities to trust it by, in PEM [the system's]"};
inline constexpr TextOption kPrometheusCertFile{"prometheus-cert-file", "FILE", "", "A client certificate for it"};
inline constexpr TextOption kPrometheusKeyFile{"prometheus-key-file", "FILE", "",
    "That certificate's key [the same file]"};
inline constexpr DurationOption kStoreLag{"store-lag", "DURATION", "90s",
    "How long to wait for Prometheus to show what an alert has seen"};
inline constexpr ListOption kClusterLabels{"cluster-labels", "LIST", "",
    "The labels that name a node's cluster, or 'none' [cluster,cluster_env,cluster_name,k8s_cluster_name]"};
inline constexpr ListOption kKeepLabels{"keep-labels", "LIST", "", "More labels for alerts to keep, such as team"};
inline constexpr TextOption kRunbookUrl{"runbook-url", "URL", "docs/runbook.md", "Your copy of the runbook, for links"};
inline constexpr SwitchOption kNoToken{"no-token", "", "false",
    "Let the gateway listen beyond loopback without --token-file"};
inline constexpr TextOption kGateway{"gateway", "URL", "http://127.0.0.1:15134", "The gateway to tell"};

// Checks of the host.
inline constexpr ListOption kSkipChecks{"skip-checks", "LIST", "",
    "Checks of the fabric and the host to turn off; doctor lists them"};
inline constexpr ListOption kRequireModules{"require-modules", "LIST", "", "Kernel modules that must be loaded"};
inline constexpr ListOption kRequireLibraries{"require-libraries", "LIST", "", "Libraries that must be installed"};
inline constexpr TextOption kIpmitool{"ipmitool", "PATH", "",
    "The program that reads the BMC [the one on PATH, where /dev/ipmi0 can be opened]"};

// Kubernetes.
inline constexpr TextOption kKubeletDir{"kubelet-dir", "DIR", "/var/lib/kubelet",
    "Holds the kubelet's device-plugins/ and pod-resources/"};
inline constexpr SwitchOption kKubernetes{"kubernetes", "", "false",
    "Write node conditions and Events to the API server, and ask it for pods' owners"};
inline constexpr TextOption kKubeApi{"kube-api", "URL", "", "The API server, outside a pod; it implies --kubernetes"};
inline constexpr TextOption kKubeCredentials{"kube-credentials", "DIR", "/var/run/secrets/kubernetes.io/serviceaccount",
    "Holds the files token and ca.crt"};
inline constexpr SwitchOption kDevicePlugin{"device-plugin", "", "false",
    "Offer the GPUs that are in service to the kubelet"};
inline constexpr ListOption kDeviceListStrategy{"device-list-strategy", "LIST", "auto",
    "How a container is told: auto, or any of envvar, volume-mounts, cdi-annotations and cdi-cri"};
inline constexpr TextOption kDeviceIdStrategy{"device-id-strategy", "uuid|index", "uuid", "What a container is told"};
inline constexpr TextOption kCdiKind{"cdi-kind", "KIND", "nvidia.com/gpu", "The kind in the node's CDI specification"};
inline constexpr TextOption kToolkitDir{"toolkit-dir", "DIR", "/usr/local/nvidia/toolkit",
    "Where on the node the GPU Operator installs NVIDIA's container toolkit"};
inline constexpr SwitchOption kPassDeviceSpecs{"pass-device-specs", "", "false",
    "Also give containers the device nodes"};
inline constexpr TextOption kMigStrategy{"mig-strategy", "STRATEGY", "none",
    "Offer MIG devices: none, single or mixed"};
inline constexpr NumberOption kReplicas{"replicas", "N", "1", "Offer each GPU this many times, for time-slicing"};
inline constexpr SwitchOption kRenameShared{"rename-shared", "", "false",
    "With replicas, end the resource's name in .shared"};
inline constexpr SwitchOption kShareMemory{"share-memory", "", "false",
    "Offer aliyun.com/gpu-mem, one unit per GiB, in place of whole GPUs"};
inline constexpr TextOption kRebootFile{"reboot-file", "FILE", "",
    "Write this file, kured's sentinel, while remediate asks for a reboot"};

// Slurm, and notices from the cloud.
inline constexpr SwitchOption kSlurm{"slurm", "", "false",
    "Drain this node in Slurm while a GPU is out of service, and resume it; see --act"};
inline constexpr TextOption kSlurmNode{"slurm-node", "NAME", "",
    "This node in Slurm [$SLURMD_NODENAME, else the node name without its domain]"};
inline constexpr TextOption kScontrol{"scontrol", "PATH", "scontrol", "Slurm's command"};
inline constexpr SwitchOption kAct{"act", "", "false",
    "Drain, cordon and return nodes, and not only say what would be done"};
inline constexpr TextOption kNoticePoll{"notice-poll", "VENDOR=URL", "",
    "Read notices from the metadata service of aws, gcp or azure"};
inline constexpr TextOption kInstance{"instance", "ID", "", "This machine in its cloud's notices"};

// The remediation controller.
inline constexpr TextOption kKubeNamespace{"kube-namespace", "NAME", "",
    "Where the Lease and test Jobs are [the pod's own]"};
inline constexpr NumberOption kBudget{"budget", "N", "1", "How many nodes may be drained or rebooted at once"};
inline constexpr TextOption kDeviceTaint{"device-taint", "EFFECT", "none",
    "Keep DRA claims off each GPU that is out of service: none, NoSchedule or NoExecute"};
inline constexpr NumberOption kBreakerPercent{"breaker-percent", "N", "10",
    "Stop when more than this share of the GPU nodes, and at least three, have failed"};
inline constexpr DurationOption kDrainDeadline{"drain-deadline", "DURATION", "30m", "How long to go on evicting"};
inline constexpr TextOption kRebootCommand{"reboot-command", "COMMAND", "",
    "Reboots the node that is added as its last argument [ask kured]"};
inline constexpr DurationOption kRebootDeadline{"reboot-deadline", "DURATION", "2h",
    "How long to wait for the reboot and the agent's evidence"};
inline constexpr TextOption kTestJob{"test-job", "CRONJOB", "",
    "A CronJob whose Job must succeed on the node before it is returned"};
inline constexpr DurationOption kTestDeadline{"test-deadline", "DURATION", "30m",
    "How long that Job may take, unless it says so itself"};

// What one call is about. These are flags only.
inline constexpr TextOption kCaller{"caller", "WHO", "",
    "Give the exit status and text that nagios, npd, prolog, kured or verify expects", kFlagOnly};
inline constexpr TextOption kBy{"by", "NAME", "", "Who says so [the user]", kFlagOnly};
inline constexpr TextOption kId{"id", "ID", "", "The notice's own name", kFlagOnly};
inline constexpr TextOption kText{"text", "TEXT", "", "What it says", kFlagOnly};
inline constexpr SwitchOption kClose{"close", "", "false", "Close it", kFlagOnly};
inline constexpr TextOption kSeverity{"severity", "SEVERITY", "degraded", "Or unhealthy", kFlagOnly};
inline constexpr TextOption kFrom{"from", "VENDOR", "",
    "FILE is from aws, gcp, azure, alibaba, tencent or volcengine", kFlagOnly};
inline constexpr TextOption kSince{"since", "TIME", "",
    "Leave out what is earlier than this, such as '2026-03-03 03:00', 03:00, yesterday or 2h", kFlagOnly};
inline constexpr TextOption kUntil{"until", "TIME", "", "Leave out what is later than this", kFlagOnly};
inline constexpr SwitchOption kJson{"json", "", "false", "Print JSON", kFlagOnly};
inline constexpr SwitchOption kCsv{"csv", "", "false", "Print CSV", kFlagOnly};
inline constexpr SwitchOption kSpreadsheet{"spreadsheet", "", "false",
    "Print CSV in which a spreadsheet keeps addresses and versions as text", kFlagOnly};
inline constexpr SwitchOption kSlow{"slow", "", "false", "Rank the busy GPUs against the others of their job or model", kFlagOnly};
inline constexpr SwitchOption kLosses{"losses", "", "false",
    "Show the GPU-hours lost in 28 days, and repeat offenders", kFlagOnly};
inline constexpr SwitchOption kDcgm{"dcgm", "", "false", "The rules for clusters with only dcgm-exporter", kFlagOnly};
inline constexpr TextOption kGpu{"gpu", "GPU", "", "A GPU, by index, UUID or PCI address", kFlagOnly};
inline constexpr TextOption kIncident{"incident", "ID", "", "One incident", kFlagOnly};
inline constexpr SwitchOption kAll{"all", "", "false", "Apply to every GPU or open incident; for fleet, list every node", kFlagOnly};
inline constexpr TextOption kNote{"note", "TEXT", "", "Why, or what was done; every reader sees it", kFlagOnly};
inline constexpr NumberOption kXid{"xid", "CODE", "119", "The Xid to rehearse", kFlagOnly};
inline constexpr DurationOption kFor{"for", "DURATION", "", "How long", kFlagOnly};
inline constexpr SwitchOption kForce{"force", "", "false", "Test GPUs that have a workload too", kFlagOnly};
inline constexpr DurationOption kDeadline{"deadline", "DURATION", "1h", "When to stop the test", kFlagOnly};
inline constexpr TextOption kJob{"job", "NAME", "", "Show the faults that hit this pod, owner or Slurm job", kFlagOnly};
inline constexpr SwitchOption kResume{"resume", "", "false", "End a pause now", kFlagOnly};
inline constexpr TextOption kOutput{"output", "FILE", "", "Where to write it", kFlagOnly};
inline constexpr TextOption kDeviceName{"device-name", "NAME", "", "The profile's device_name", kFlagOnly};
inline constexpr TextOption kDriverVersion{"driver-version", "VERSION", "", "The profile's driver_version", kFlagOnly};
inline constexpr TextOption kComputeCapability{"compute-capability", "X.Y", "",
    "The profile's compute_capability", kFlagOnly};
inline constexpr NumberOption kMemoryMib{"memory-mib", "MIB", "", "The profile's memory_mib", kFlagOnly};
// clang-format on

}  // namespace opt

// All of the above, in the order of the manual.
std::span<const Option* const> all_options();

// "GPUWITNESS_STATE_DIR".
std::string variable_name(const Option& option);

// The value in its usual spelling, or what is wrong with it.
Result<std::string> check_value(const Option& option, std::string_view value);

}  // namespace gpuwitness::cli
