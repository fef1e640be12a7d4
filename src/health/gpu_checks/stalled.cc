// GPUs spin without touching their memory, as they do while they wait for another rank. A long checkpoint looks the
// same, so this only ever warns.
#include "base/text.h"
#include "catalog/slowness.h"
#include "health/gpu_checks/peers.h"

namespace gpuwitness::health {
namespace {

using catalog::Threshold;

// Real waits draw half of the power limit at most. Arithmetic that fits the caches touches no memory either.
constexpr double kPowerShareAtWork = 0.8;

// This check's memory. Times are uptimes.
struct Spin {
  enum class Phase : uint8_t { kUnknown, kWorking, kSpinning, kAccepted };

  Phase phase = Phase::kUnknown;
  Duration since{};
  Duration last_read{};
  bool is_read = false;  // in the latest observation
};

void update_spin(Slot& slot, const Observation& observation) {
  auto& spin = slot.live.memory.get<Spin>();
  const auto limit = observation.context.settings.policy.thresholds.number(Threshold::kStalledUtilization);
  const auto utilization = slot.live.readings.number(Field::kUtilization);
  const auto memory = slot.live.readings.number(Field::kMemoryUtilization);
  spin.is_read = observation.has_readings && limit && utilization && memory;
  if (!spin.is_read || !limit || !utilization || !memory) return;

  const bool has_gap = observation.started - std::exchange(spin.last_read, observation.started) > kMaxSampleGap;
  const auto power_limit = catalog::power_limit_of(slot.live.readings);
  const bool draws_much = power_limit && slot.live.readings.number(Field::kPower) >= kPowerShareAtWork * *power_limit;
  if (*utilization < *limit || *memory > 0 || draws_much) {
    spin.phase = Spin::Phase::kWorking;
  } else if (spin.phase != Spin::Phase::kAccepted && (spin.phase != Spin::Phase::kSpinning || has_gap)) {
    spin.phase = Spin::Phase::kSpinning;
    spin.since = observation.started;
  }
}

bool has_spun_for(const Slot& slot, Duration length) {
  const auto& spin = slot.live.memory.get<Spin>();
  return spin.is_read && spin.phase == Spin::Phase::kSpinning && spin.last_read - spin.since >= length;
}

// Empty unless the scheduler has named a pod's owner or a Slurm job.
std::string owner_on(const Slot& slot) {
  for (const Workload& workload : slot.this_boot.workloads) {
    if (!workload.owner.empty()) return workload.owner_name();
  }
  return "";
}

Verdict judge_stalled(const GpuView& gpu) {
  const catalog::Thresholds& thresholds = gpu.settings.policy.thresholds;
  const auto length = thresholds.duration(Threshold::kStalledFor);
  const auto min_gpus = thresholds.number(Threshold::kStalledGpus);
  if (!length || !min_gpus || !thresholds.number(Threshold::kStalledUtilization))
    return Verdict::clear(ClosedBy::kOperator);
  const auto& spin = gpu.slot.live.memory.get<Spin>();
  if (spin.is_read && spin.phase == Spin::Phase::kWorking) return Verdict::clear();
  if (!has_spun_for(gpu.slot, *length)) return Verdict::no_evidence();

  // One GPU alone may just run tiny kernels.
  const std::string owner = owner_on(gpu.slot);
  const auto spinning = static_cast<uint64_t>(std::ranges::count_if(gpu.state.slots, [&](const Slot& slot) {
    return has_spun_for(slot, *length) && (owner.empty() || owner_on(slot).empty() || owner_on(slot) == owner);
  }));
  if (static_cast<double>(spinning) < *min_gpus) return Verdict::no_evidence();

  const auto& workloads = gpu.slot.this_boot.workloads;
  const std::string job = owner.empty() && !workloads.empty() ? workloads[0].name() : owner;
  Fault fault{.reason = job.empty() ? catalog::Reason("stalled") : catalog::Reason("stalled_job"),
              .action = Action::kCheckApplication};
  if (!job.empty()) fault.arguments["job"] = job;
  const Time onset = note_onset(incident_of(gpu, Kind::kStalled), gpu.now, gpu.now.uptime - spin.since, fault);
  fault.evidence = fmt::format("fully busy with no memory traffic for {}, on {} of this node",
                               format_duration(gpu.now.wall - onset), counted(spinning, "GPU"));
  return Verdict::fault(std::move(fault));
}

void accept_spin(Slot& slot, Moment /*now*/) { slot.live.memory.get<Spin>().phase = Spin::Phase::kAccepted; }

void forget_spin(Slot& slot) { slot.live.memory.get<Spin>() = {}; }

}  // namespace

const GpuCheck kStalledCheck{
    .kind = Kind::kStalled,
    .update = update_spin,
    .judge = judge_stalled,
    .accept = accept_spin,
    .pause = forget_spin,
};

}  // namespace gpuwitness::health
