#include "health/readings.h"

#include <algorithm>

#include "core/changes.h"
#include "health/condition.h"

namespace gpuwitness::health {
namespace {

using enum Field;

// These come from calls of their own, which can fail for reasons that say nothing of the GPU.
bool is_asked_apart(Field field) { return field == kNvlinksUp || field == kNvlinksInactive || field == kProcessCount; }

// "[N/A]" where the same GPU gave a value earlier is a loss, not "unsupported".
void note_given(Slot::ThisBoot& boot, Readings& readings) {
  // Another driver, MIG mode or ECC mode has other readings, and changing those is no fault.
  constexpr Field kModes[] = {kDriverVersion, kMigMode, kEccMode};
  boot.given_under.resize(std::size(kModes));
  for (size_t i = 0; i < std::size(kModes); ++i) {
    if (!readings[kModes[i]].is_observed()) continue;
    const std::string mode = in_words(readings[kModes[i]]);
    if (!boot.given_under[i].empty() && boot.given_under[i] != mode) boot.given.clear();
    boot.given_under[i] = mode;
  }
  std::vector<Field> given;
  for (const Field field : kAllFields) {
    Reading& reading = readings[field];
    if (is_asked_apart(field) || (!reading.is_observed() && std::ranges::count(boot.given, field) == 0)) continue;
    if (reading.state == Reading::State::kUnsupported) reading = Reading::unavailable("no longer reported");
    given.push_back(field);
  }
  boot.given = std::move(given);
}

void note_vitals(Slot::Live& live, Duration now) {
  const auto power = live.readings.number(kPower);
  const auto temperature = live.readings.number(kTemperature);
  const auto clock = live.readings.number(kSmClock);
  live.vitals_moved = false;
  if (!power || !temperature || !clock) return live.vitals_since.reset();
  const std::array vitals = {*power, *temperature, *clock};
  live.vitals_moved = live.vitals_repeats > 0 && vitals != live.vitals;
  if (live.vitals_moved || !live.vitals_since) {
    live.vitals = vitals;
    live.vitals_since = now;
    live.vitals_repeats = 0;
  }
  live.vitals_repeats = std::min(live.vitals_repeats + 1, kInARow);
}

}  // namespace

void take_readings(Context& context, Slot& slot, const GpuSnapshot& gpu, const Snapshot& snapshot) {
  Slot::Live& live = slot.live;
  Readings readings = gpu.readings;
  note_given(slot.this_boot, readings);
  if (live.read_at)
    compare_readings(slot.pci, live.readings, *live.read_at, readings, snapshot.at, context.changes.readings);
  live.readings = std::move(readings);
  live.read_at = snapshot.at;
  live.failures = 0;
  if (live.readings[kProcessCount].is_observed()) live.processes = gpu.processes;
  note_vitals(live, snapshot.started);
  slot.best_pcie_width = std::max(slot.best_pcie_width, live.readings.number(kPcieWidth).value_or(0));
  slot.best_nvlinks = std::max(slot.best_nvlinks, live.readings.number(kNvlinksUp).value_or(0));
  // The count starts again when the driver is reloaded.
  double& accepted = slot.this_boot.accepted_ecc_errors;
  if (live.readings.number(kEccUncorrected).value_or(accepted) < accepted) accepted = 0;
}

void miss_readings(Slot& slot) {
  slot.live.failures = std::min(slot.live.failures + 1, kInARow);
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
  if (incident.kind == Kind::kFrozen) slot.live.vitals_since.reset();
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
