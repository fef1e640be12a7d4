#include "apps/verify/verify.h"

#include "apps/agent/once.h"
#include "apps/tools/calibrate.h"
#include "apps/tools/name_lists.h"
#include "base/text.h"
#include "catalog/slowness.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "platform/os/foreground.h"

namespace gpuwitness::verify {
namespace {

// Enough for a median. The agent's five minutes are longer than many tests.
constexpr int kObservationsToCompare = 30;

// Slurm gives a job its GPUs in this variable, by nvidia-smi's numbers or by the start of their UUIDs.
Result<std::vector<Pci>> visible_gpus(const Report& report, std::string_view list) {
  std::vector<Pci> visible;
  for (const std::string_view word : split(list, ",")) {
    const auto gpu = std::ranges::find_if(report.gpus, [&](const GpuReport& one) {
      const auto number = parse_integer<int>(word);
      return number ? one.nvidia_smi_index == number : word.starts_with("GPU-") && one.uuid.starts_with(word);
    });
    if (gpu == report.gpus.end())
      return fail("CUDA_VISIBLE_DEVICES names '{}', which is no GPU here; unset it, or give --gpu", sanitize(word));
    visible.push_back(gpu->pci);
  }
  return visible;
}

// `numbered` is the agent's report if there is one, so that a number means what `status` shows.
Result<std::vector<Pci>> choose_gpus(const Report& own, const Report& numbered, const Options& options) {
  std::vector<Pci> chosen;
  for (const std::string& selector : options.gpus) {
    const auto gpu = find_gpu(numbered, selector);
    if (!gpu) return propagate(gpu);
    chosen.push_back((*gpu)->pci);
  }
  if (!chosen.empty()) return chosen;
  if (const auto list = os::environment("CUDA_VISIBLE_DEVICES")) return visible_gpus(own, *list);
  // Only the agent knows of a GPU that has vanished.
  for (const Report* report : {&own, &numbered}) {
    for (const GpuReport& gpu : report->gpus) {
      if (!gpu.passed_through && std::ranges::count(chosen, gpu.pci) == 0) chosen.push_back(gpu.pci);
    }
  }
  if (chosen.empty()) return fail("no NVIDIA GPU answers here; gpuwitness doctor says why");
  return chosen;
}

const GpuReport* gpu_at(const Report& report, const Pci& pci) {
  const auto gpu = std::ranges::find(report.gpus, pci, &GpuReport::pci);
  return gpu == report.gpus.end() ? nullptr : &*gpu;
}

// A test that runs as a job or a pod is itself a workload.
std::string work_on(const GpuReport& own, const GpuReport& by_agent) {
  std::vector<Workload> workloads = by_agent.workloads;
  std::erase_if(workloads, [](const Workload& workload) {
    return workload.pod.empty() ? workload.owner == os::environment("SLURM_JOB_ID") : workload.pod == os::host_name();
  });
  return workloads.empty() ? tools::process_list(own.processes) : tools::workload_list(workloads);
}

Result<std::vector<WatchedGpu>> gpus_to_watch(const Report& own, const Report& numbered, const Options& options) {
  const auto chosen = choose_gpus(own, numbered, options);
  if (!chosen) return propagate(chosen);
  for (const Pci& pci : *chosen) {
    const GpuReport* gpu = gpu_at(own, pci);
    if (gpu == nullptr || gpu->uuid.empty() || !gpu->nvidia_smi_index)
      return fail(
          "GPU {} does not answer, so it cannot be tested; gpuwitness doctor says why, and --gpu tests the others",
          pci.text());
    const GpuReport* known = gpu_at(numbered, pci);
    const std::string work = work_on(*gpu, known != nullptr ? *known : *gpu);
    if (!work.empty() && !options.is_forced)
      return fail("{} is in use by {}\n  Wait for that to end, choose others with --gpu, or add --force.",
                  gpu_name(gpu->index, pci), work);
  }
  std::vector<WatchedGpu> gpus;
  for (const GpuReport& gpu : own.gpus) {
    const GpuReport* known = gpu_at(numbered, gpu.pci);
    if (!gpu.nvidia_smi_index) continue;
    gpus.push_back({gpu.pci, known != nullptr ? known->index : gpu.index, gpu.nvidia_smi_index, gpu.uuid, gpu.serial,
                    gpu.model, catalog::power_limit_of(gpu.readings), std::ranges::count(*chosen, gpu.pci) > 0});
  }
  return gpus;
}

// By default CUDA counts the fastest GPU first. With these, its order is ours.
void set_cuda_order(const std::vector<WatchedGpu>& gpus) {
  std::vector<std::string> uuids;
  for (const WatchedGpu& gpu : gpus) {
    if (gpu.is_chosen) uuids.push_back(gpu.uuid);
  }
  ::setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
  ::setenv("CUDA_VISIBLE_DEVICES", join(uuids, ",").c_str(), 1);
}

Progress note_load(const Snapshot& snapshot, std::vector<WatchedGpu>& gpus) {
  Progress progress;
  for (WatchedGpu& gpu : gpus) {
    const GpuSnapshot* seen = snapshot.gpu_at(gpu.pci);
    const bool is_working = seen != nullptr && catalog::is_working(seen->readings);
    gpu.answers = seen != nullptr && seen->responded();
    gpu.observations_under_load += is_working ? 1 : 0;
    progress.gpus += gpu.is_chosen ? 1 : 0;
    progress.gpus_under_load += gpu.is_chosen && is_working ? 1 : 0;
  }
  return progress;
}

// An old kernel line is what the test is to disprove, unless it comes again. An observed fault that lasts is no pass.
void add_new_incidents(const Report& before, const std::vector<Incident>& later, std::vector<Incident>& incidents) {
  for (const Incident& incident : later) {
    const auto old = std::ranges::find(before.incidents, incident.id, &Incident::id);
    const bool is_new =
        old == before.incidents.end() || incident.count > old->count || incident.severity > old->severity;
    const bool is_lasting_fault = incident.severity == Health::kUnhealthy && incident.lines.empty() && incident.pci &&
                                  info_of(incident.kind).origin == Origin::kObservation;
    const bool is_about_watching = incident.kind == Kind::kBlind || incident.kind == Kind::kLoadTest;
    if ((is_new || is_lasting_fault) && !incident.drill && !is_about_watching) incidents.push_back(incident);
  }
}

}  // namespace

Result<Outcome> verify(tools::NodeSetup node, const Options& options) {
  if (!node.hardware.probe) return fail("verify needs nvidia-smi; leave out --no-hardware-probe");
  node.settings.policy.thresholds.shorten(catalog::Threshold::kSlowFor,
                                          kObservationsToCompare * node.hardware.interval);
  node.settings.grace_period = std::max<Duration>(node.settings.grace_period, 5min);
  agent::Watch watch(node.kernel_log, node.hardware, node.settings);
  const Report before = watch.look().report;
  const std::optional<Report> agent_before = options.ask_agent();
  auto gpus = gpus_to_watch(before, agent_before.value_or(before), options);
  if (!gpus) return propagate(gpus);
  set_cuda_order(*gpus);

  Run run{.gpus = std::move(*gpus)};
  os::Captured captured;
  const Duration began = os::now().uptime;
  const auto conditions = tools::run_under_observation(
      options.command, node.hardware,
      [&](const os::Fd& terminated) {
        return os::run_captured(options.command, terminated, options.deadline, options.on_output)
            .map([&](os::Captured all) {
              captured = std::move(all);
              return captured.status;
            });
      },
      [&](const Snapshot& snapshot) {
        watch.add(snapshot);
        Progress progress = note_load(snapshot, run.gpus);
        progress.elapsed = os::now().uptime - began;
        options.on_progress(progress);
      });
  if (!conditions) return propagate(conditions);

  const agent::Look after = watch.look();
  note_load(after.snapshot, run.gpus);
  add_new_incidents(before, watch.closed(), run.incidents);
  add_new_incidents(before, after.report.incidents, run.incidents);
  // Without the right to read the kernel log, the agent's reading of it will do.
  const std::optional<Report> agent_after = agent_before && !after.report.log_read ? options.ask_agent() : std::nullopt;
  if (agent_before && agent_after) add_new_incidents(*agent_before, agent_after->incidents, run.incidents);

  if (captured.end == os::Captured::End::kTimedOut) run.end = Run::End::kTimedOut;
  if (captured.end == os::Captured::End::kInterrupted) run.end = Run::End::kInterrupted;
  run.exit_status = captured.status;
  run.length = os::now().uptime - began;
  run.is_output_cut = captured.is_cut;
  run.tools = read_tool_results(captured.out + "\n" + captured.err, os::host_name());
  Outcome outcome = conclude(run, node.settings.policy.thresholds);
  outcome.started = conditions->started;
  outcome.ended = conditions->ended;
  if (!after.report.log_read && !agent_after)
    outcome.remarks.emplace_back("the kernel log could not be read, so an Xid would have gone unseen; run it as root");
  return outcome;
}

}  // namespace gpuwitness::verify
