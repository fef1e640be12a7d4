#include "apps/agent/agent.h"
#include "apps/tools/diff.h"
#include "cli/command.h"
#include "cli/kube_setup.h"
#include "cli/setup.h"
#include "platform/os/log.h"
#include "sources/gpu/recording.h"

namespace gpuwitness::cli {
namespace {

Result<> add_serving(const Arguments& arguments, agent::Options& options) {
  const auto compat = arguments.choices(opt::kCompat, {"gpud", "dcgm", "off"});
  if (!compat) return propagate(compat);
  options.compat = {.gpud = std::ranges::count(*compat, "gpud") > 0, .dcgm = std::ranges::count(*compat, "dcgm") > 0};
  auto token = load_token(arguments);
  if (!token) return propagate(token);
  options.token = std::move(*token);
  if (arguments.is_set(opt::kTlsCert) != arguments.is_set(opt::kTlsKey))
    return fail("tls-cert and tls-key go together; give both, or neither");
  if (!arguments.is_set(opt::kTlsCert)) return {};
  return net::TlsIdentity::from_files(arguments.text(opt::kTlsCert), arguments.text(opt::kTlsKey))
      .map([&](net::TlsIdentity identity) { options.tls = std::move(identity); });
}

Result<> add_cloud_and_slurm(const Arguments& arguments, agent::Options& options) {
  if (arguments.is_set(opt::kNoticePoll)) {
    auto poll = cloud::parse_poll(arguments.text(opt::kNoticePoll), arguments.text(opt::kInstance));
    if (!poll) return propagate(poll);
    options.notices = std::move(*poll);
  }
  if (!arguments.is_on(opt::kSlurm)) return {};
  return slurm_options(arguments).map([&](slurm::Options slurm) { options.slurm = std::move(slurm); });
}

Result<> add_replay(const Arguments& arguments, agent::Options& options) {
  const std::string path = arguments.text(opt::kReplay);
  if (path.empty()) return {};
  if (const auto readable = tools::read_last_frame(path); !readable) return propagate(readable);
  if (options.kube.plugin || options.kube.conditions || options.slurm)
    os::log("a replay never reaches a scheduler, so none is told anything");
  options.replay = [path](const gpu::FrameSink& sink) {
    const auto read = gpu::read_recording(path, sink);
    os::log("{}", read ? "the replay has ended; still serving its last state" : read.error().message);
  };
  options.health.replay = true;
  options.health.probes_hardware = true;
  // This machine's faults are not the recorded node's.
  if (!arguments.is_flag(opt::kKernelLog)) options.kernel_log = "none";
  return {};
}

// Each of these readings costs further calls of nvidia-smi, so it is made only if something uses it.
void choose_optional_readings(agent::Options& options) {
  const agent::KubernetesOptions& kube = options.kube;
  const bool may_have_pods = kube.plugin || kube.pods.api || os::is_folder(kube.pods.kubelet_dir);
  options.hardware.reads_layout = may_have_pods || options.compat.gpud;
  options.hardware.reads_paths = kube.plugin.has_value();
  options.hardware.reads_extras = options.compat.gpud || options.compat.dcgm;
  options.hardware.reads_replays = options.health.policy.wear[static_cast<size_t>(Wear::kPcieReplays)].count > 0;
}

// The link to this agent's page, for notifications. Empty if their readers could not reach it.
std::string own_page_url(const net::Address& listen) {
  return listen.is_loopback() || listen.port == 0 ? "" : fmt::format("http://{{node}}:{}/", listen.port);
}

Result<agent::Options> agent_options(const Arguments& arguments) {
  auto node = node_setup(arguments);
  if (!node) return propagate(node);
  const net::Address listen = arguments.address(opt::kListen);
  auto notify = notify_options(arguments, own_page_url(listen));
  if (!notify) return propagate(notify);
  auto kube = kube_options(arguments);
  if (!kube) return propagate(kube);
  agent::Options options{.listen = listen,
                         .state_dir = state_dir(arguments),
                         .kernel_log = std::move(node->kernel_log),
                         .hardware = std::move(node->hardware),
                         .health = std::move(node->settings),
                         .notify = std::move(*notify),
                         .kube = std::move(*kube)};
  if (const auto added = add_serving(arguments, options); !added) return propagate(added);
  if (const auto added = add_cloud_and_slurm(arguments, options); !added) return propagate(added);
  if (const auto added = add_replay(arguments, options); !added) return propagate(added);
  choose_optional_readings(options);
  options.health.may_lack_gpus = options.kube.conditions.has_value();
  return options;
}

int run_agent(const Arguments& arguments) {
  auto options = agent_options(arguments);
  if (!options) return report_error(options.error(), kExitWrongCall);
  const auto ran = agent::run(std::move(*options));
  return ran ? 0 : report_error(ran.error(), kExitFailed);
}

}  // namespace

Command run_command() {
  OptionList options =
      observing_options({&opt::kListen,           &opt::kStateDir,     &opt::kNodeName,   &opt::kPolicy,
                         &opt::kExpireAfter,      &opt::kFrozenAfter,  &opt::kProfile,    &opt::kReplay,
                         &opt::kNotify,           &opt::kRepeat,       &opt::kLanguage,   &opt::kTimezone,
                         &opt::kNodeUrl,          &opt::kFleetUrl,     &opt::kTokenFile,  &opt::kTlsCert,
                         &opt::kTlsKey,           &opt::kCompat,       &opt::kSkipChecks, &opt::kRequireModules,
                         &opt::kRequireLibraries, &opt::kGpuCount,     &opt::kSlurm,      &opt::kSlurmNode,
                         &opt::kScontrol,         &opt::kAct,          &opt::kNoticePoll, &opt::kInstance,
                         &opt::kIpmitool,         &opt::kRequireVerify});
  std::ranges::copy(kube_option_list(), std::back_inserter(options));
  return {.name = "run",
          .summary = "Watch this node's GPUs and serve their health",
          .options = std::move(options),
          .run = run_agent,
          .footer = "Each flag is also a key in the --config file and a variable, such as GPUWITNESS_STATE_DIR."};
}

}  // namespace gpuwitness::cli
