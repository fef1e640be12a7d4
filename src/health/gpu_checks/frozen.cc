// A GPU whose firmware hangs goes on giving its last values. So can a healthy one while it is idle, for 24 minutes
// and to the hundredth of a watt. Still readings are a sign only where the GPU should be working.
#include "health/gpu_checks/frozen.h"

#include "base/text.h"
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

struct Vitals {
  double power = 0;
  double temperature = 0;
  double clock = 0;
  std::optional<double> utilization;
};

// Whether a pod, job or process is on the GPU.
enum class Work : uint8_t {
  kNone,
  kPresent,
  kAcceptedAsIdle,  // there is, and an operator has said that it leaves the GPU idle
};

// This check's memory. Times are uptimes.
struct Stillness {
  std::optional<Vitals> vitals;   // the latest that could be read
  std::optional<Duration> since;  // they have been the same since then; absent after a gap in the readings
  int observations = 0;           // in a row that have shown them
  bool moved = false;             // the latest observation showed other values than the one before
  Work work = Work::kNone;
  Duration work_since{};
  std::vector<int> pids;
};

std::optional<Vitals> vitals_of(const Readings& readings) {
  const auto power = readings.number(Field::kPower);
  const auto temperature = readings.number(Field::kTemperature);
  const auto clock = readings.number(Field::kSmClock);
  if (!power || !temperature || !clock) return std::nullopt;
  return Vitals{*power, *temperature, *clock, readings.number(Field::kUtilization)};
}

bool have_moved(const Vitals& before, const Vitals& after) {
  const bool utilization_moved = before.utilization && after.utilization && *before.utilization != *after.utilization;
  return before.power != after.power || before.temperature != after.temperature || before.clock != after.clock ||
         utilization_moved;
}

void update_vitals(Stillness& still, const Readings& readings, const Observation& observation) {
  const std::optional<Vitals> vitals = vitals_of(readings);
  still.moved = vitals && still.vitals && have_moved(*still.vitals, *vitals);
  if (!vitals) return still.since.reset();
  still.vitals = vitals;
  if (still.moved || !still.since) {
    still.since = observation.started;
    still.observations = 1;
  } else {
    still.observations = count_in_a_row(observation.context, still.observations);
  }
}

void update_work(Stillness& still, const Slot& slot, const Observation& observation) {
  std::vector<int> pids;
  pids.reserve(slot.live.processes.size());
  for (const Process& process : slot.live.processes) pids.push_back(process.pid);
  // What the operator accepted was this work, doing nothing.
  const bool has_changed = pids != still.pids || (observation.has_readings && still.moved);
  if (still.work == Work::kAcceptedAsIdle && has_changed) still.work = Work::kNone;
  still.pids = std::move(pids);

  if (slot.live.processes.empty() && slot.this_boot.workloads.empty()) {
    still.work = Work::kNone;
  } else if (still.work == Work::kNone) {
    still.work = Work::kPresent;
    still.work_since = observation.started;
  }
}

void update_stillness(Slot& slot, const Observation& observation) {
  auto& still = slot.live.memory.get<Stillness>();
  if (observation.has_readings) update_vitals(still, slot.live.readings, observation);
  update_work(still, slot, observation);
}

Verdict judge_frozen(const GpuView& gpu) {
  const auto& still = gpu.slot.live.memory.get<Stillness>();
  if (still.moved) return Verdict::clear();
  if (!stands_still(gpu.slot, gpu.settings, gpu.now)) return Verdict::no_evidence();

  const Vitals& vitals = *still.vitals;
  Fault fault{.reason = "frozen_under_load",
              .severity = Health::kUnhealthy,
              .action = Action::kReboot,
              .evidence = fmt::format("{} W, {} C and {} MHz, unchanged for at least {}", vitals.power,
                                      vitals.temperature, vitals.clock, format_duration(gpu.settings.frozen_after)),
              .grounds = Grounds::kAlertOnly};
  if (vitals.utilization.value_or(0) > 0) {
    fault.evidence_fields = {Field::kUtilization};
    return Verdict::fault(std::move(fault));
  }

  const bool is_held = still.work == Work::kPresent && gpu.now.uptime - still.work_since >= gpu.settings.frozen_after;
  if (!is_held) return Verdict::no_evidence();
  fault.reason = "frozen_while_held";
  // A workload can hold a GPU and leave it idle. The kernel log would tell that from a hang, if it is read.
  const bool log_is_read = gpu.settings.reads_log && gpu.state.live.log_problem.empty();
  if (log_is_read) fault.severity = Health::kDegraded;
  return Verdict::fault(std::move(fault));
}

void restart_stillness(Slot& slot) { slot.live.memory.get<Stillness>().since.reset(); }

void accept_as_idle(Slot& slot, Moment /*now*/) {
  restart_stillness(slot);
  slot.live.memory.get<Stillness>().work = Work::kAcceptedAsIdle;
}

}  // namespace

bool stands_still(const Slot& slot, const Settings& settings, Moment now) {
  const auto& still = slot.live.memory.get<Stillness>();
  return slot.live.answered_at && still.since && still.observations >= kInARow &&
         now.uptime - *still.since >= settings.frozen_after;
}

const GpuCheck kFrozenCheck{
    .kind = Kind::kFrozen,
    .update = update_stillness,
    .judge = judge_frozen,
    .accept = accept_as_idle,
    .pause = restart_stillness,
};

}  // namespace gpuwitness::health
