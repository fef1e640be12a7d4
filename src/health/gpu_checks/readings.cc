#include "health/gpu_checks/readings.h"

#include <algorithm>
#include <utility>

#include "health/condition.h"
#include "model/changes.h"

namespace gpuwitness::health {
namespace {

using enum Field;

// In place of the time since which a GPU has had work: an operator has said that this work leaves it idle.
constexpr Duration kAcceptedAsIdle = Duration::max();

// These can be absent for reasons that say nothing of the GPU. The fabric's are N/A while it registers, and the
// others come from calls of their own.
bool may_come_and_go(Field field) {
  return in_group(field, kFabricStatus, kFabricMisconfiguration) || field == kNvlinksUp || field == kNvlinksInactive ||
         field == kProcessCount || is_extra(field);
}

// Another driver, MIG mode or ECC mode has other readings, and changing those is no fault.
void note_modes(State& state, Slot& slot, const Readings& readings) {
  constexpr Field kModes[] = {kDriverVersion, kMigMode, kEccMode};
  slot.modes.resize(std::size(kModes));
  for (size_t i = 0; i < std::size(kModes); ++i) {
    if (!readings[kModes[i]].is_observed()) continue;
    const std::string was = std::exchange(slot.modes[i], to_string(readings[kModes[i]]));
    if (was.empty() || was == slot.modes[i]) continue;
    slot.this_boot.given.clear();
    for (OpenIncident& incident : state.open) {
      if (!is_about(incident, slot) || (incident.kind != Kind::kPartial && incident.kind != Kind::kFrozen)) continue;
      std::erase_if(incident.evidence_fields, [&](Field field) {
        return kModes[i] == kMigMode
                   ? in_group(field, kUtilization, kMemoryTotal) || in_group(field, kRemappedCorrectable, kRemapFailed)
                   : kModes[i] == kEccMode && in_group(field, kEccCorrected, kRetirementPending);
      });
    }
  }
}

void note_answering(Context& context, const Slot& slot, bool answers, Time at) {
  if (!slot.live.read_at) return;
  const auto word = [](bool yes) { return std::string(yes ? "answered" : "silent"); };
  context.changes.readings.push_back({.pci = slot.pci,
                                      .reading = "answer",
                                      .from = word(!answers),
                                      .to = word(answers),
                                      .from_at = answers ? slot.live.missed_at : *slot.live.read_at,
                                      .to_at = at});
}

// "[N/A]" where the same GPU gave a value earlier is a loss, not "unsupported".
void note_given(Slot::ThisBoot& boot, Readings& readings) {
  std::vector<Field> given;
  for (const Field field : kAllFields) {
    Reading& reading = readings[field];
    if (may_come_and_go(field) || (!reading.is_observed() && std::ranges::count(boot.given, field) == 0)) continue;
    if (reading.state == Reading::State::kUnsupported) reading = Reading::unavailable("no longer reported");
    given.push_back(field);
  }
  boot.given = std::move(given);
}

void note_vitals(const Context& context, Slot::Live& live, Duration now) {
  Stillness& still = live.stillness;
  const auto power = live.readings.number(kPower);
  const auto temperature = live.readings.number(kTemperature);
  const auto clock = live.readings.number(kSmClock);
  const auto utilization = live.readings.number(kUtilization);
  still.moved = false;
  if (!power || !temperature || !clock) return still.since.reset();
  const Stillness::Vitals& was = still.vitals;
  const bool utilization_moved = utilization && was.utilization && *utilization != *was.utilization;
  const bool differs =
      *power != was.power || *temperature != was.temperature || *clock != was.clock || utilization_moved;
  still.moved = still.observations > 0 && differs;
  if (still.moved && still.work_since == kAcceptedAsIdle) still.work_since.reset();
  if (still.moved || !still.since) {
    still.since = now;
    still.observations = 1;
  } else {
    still.observations = one_more(context, still.observations);
  }
  still.vitals = {*power, *temperature, *clock, utilization};
}

}  // namespace

void take_readings(Context& context, Slot& slot, const GpuSnapshot& gpu, const Snapshot& snapshot) {
  Slot::Live& live = slot.live;
  Readings readings = gpu.readings;
  note_modes(context.state, slot, readings);
  note_given(slot.this_boot, readings);
  slot.gave_vitals = slot.gave_vitals || has_vitals(readings);
  if (live.failures == kInARow) note_answering(context, slot, true, snapshot.at);
  if (live.read_at)
    compare_readings(slot.pci, live.readings, *live.read_at, readings, snapshot.at, context.changes.readings);
  live.readings = std::move(readings);
  live.read_at = snapshot.at;
  live.failures = 0;
  if (live.readings[kProcessCount].is_observed()) {
    const bool same_work = std::ranges::equal(live.processes, gpu.processes, {}, &Process::pid, &Process::pid);
    if (!same_work && live.stillness.work_since == kAcceptedAsIdle) live.stillness.work_since.reset();
    live.processes = gpu.processes;
  }
  note_vitals(context, live, snapshot.started);
  slot.best_pcie_width = std::max(slot.best_pcie_width, live.readings.number(kPcieWidth).value_or(0));
  slot.best_nvlinks = std::max(slot.best_nvlinks, live.readings.number(kNvlinksUp).value_or(0));
  // The count starts again when the driver is reloaded.
  double& accepted = slot.this_boot.accepted_ecc_errors;
  if (live.readings.number(kEccUncorrected).value_or(accepted) < accepted) accepted = 0;
}

void note_work(Slot& slot, Duration now) {
  std::optional<Duration>& since = slot.live.stillness.work_since;
  const bool has_work = !slot.live.processes.empty() || !slot.this_boot.workloads.empty();
  since = has_work ? std::optional(since.value_or(now)) : std::nullopt;
}

bool has_vitals(const Readings& readings) {
  return readings.number(kPower) || readings.number(kTemperature) || readings.number(kSmClock) ||
         readings.number(kMemoryUsed);
}

void miss_readings(Context& context, Slot& slot, const Snapshot& snapshot) {
  const int failures = one_more(context, slot.live.failures);
  if (failures == kInARow && slot.live.failures < kInARow) note_answering(context, slot, false, snapshot.at);
  slot.live.missed_at = snapshot.at;
  slot.live.failures = failures;
  slot.live.readings.mark_stale();
}

Readings published_readings(const Slot::Live& live, bool overdue) {
  if (!live.read_at) return live.problem.empty() ? live.readings : Readings::unavailable(live.problem);
  Readings readings = live.readings;
  if (overdue) readings.mark_stale();
  for (Reading& reading : readings.all) {
    if (live.failures >= kInARow && reading.is_observed()) reading = Reading::unavailable(live.problem);
  }
  return readings;
}

void accept_readings(Slot& slot, const Incident& incident) {
  const Readings& readings = slot.live.readings;
  if (incident.kind == Kind::kUnresponsive) slot.live.hangs = slot.live.hangs_alone = 0;
  if (incident.kind == Kind::kFrozen) {
    slot.live.stillness.since.reset();
    slot.live.stillness.work_since = kAcceptedAsIdle;
  }
  if (incident.kind == Kind::kPartial) slot.this_boot.given.clear();
  if (incident.kind == Kind::kGpuMemory)
    slot.this_boot.accepted_ecc_errors = readings.number(kEccUncorrected).value_or(0);
  if (incident.kind == Kind::kLink && incident.subject == "pcie") slot.best_pcie_width = 0;
  if (incident.kind == Kind::kLink && incident.subject == "nvlink") {
    slot.best_nvlinks = 0;
    slot.accepted_nvlinks = readings.number(kNvlinksUp);
  }
}

}  // namespace gpuwitness::health
