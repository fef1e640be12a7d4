#include "health/gpu_checks/readings.h"

#include <algorithm>

#include "model/changes.h"

namespace gpuwitness::health {
namespace {

// The settings that decide which readings a GPU has. Slot::modes holds their values, in this order.
constexpr Field kModeFields[] = {Field::kDriverVersion, Field::kMigMode, Field::kEccMode};

// Readings that go with a change of mode are not lost, and no incident waits for their return.
void excuse_readings(State& state, Slot& slot, Field changed_mode) {
  slot.this_boot.given.clear();
  for (OpenIncident& incident : state.open) {
    if (!is_about(incident, slot) || (incident.kind != Kind::kPartial && incident.kind != Kind::kFrozen)) continue;
    std::erase_if(incident.evidence_fields, [&](Field field) { return depends_on_mode(field, changed_mode); });
  }
}

void update_modes(State& state, Slot& slot, const Readings& readings) {
  slot.modes.resize(std::size(kModeFields));
  for (size_t i = 0; i < std::size(kModeFields); ++i) {
    const Reading& reading = readings[kModeFields[i]];
    if (!reading.is_observed()) continue;
    std::string mode = to_string(reading);
    if (!slot.modes[i].empty() && slot.modes[i] != mode) excuse_readings(state, slot, kModeFields[i]);
    slot.modes[i] = std::move(mode);
  }
}

// Adds to the readings that the GPU has given in this boot. "[N/A]" for one of those is a loss, and not "unsupported".
void update_given(std::vector<Field>& given, Readings& readings) {
  std::array<bool, kFieldCount> was_given{};
  for (const Field field : given) was_given[static_cast<size_t>(field)] = true;
  given.clear();
  for (const Field field : kAllFields) {
    Reading& reading = readings[field];
    if (is_optional(field) || !(reading.is_observed() || was_given[static_cast<size_t>(field)])) continue;
    if (reading.state == Reading::State::kUnsupported) reading = Reading::unavailable("no longer reported");
    given.push_back(field);
  }
}

// A row of the history for a GPU that has stopped answering, or answers again.
Change answer_change(const Slot& slot, std::string from, Time from_at, std::string to, Time to_at) {
  return {.pci = slot.pci,
          .reading = "answer",
          .from = std::move(from),
          .to = std::move(to),
          .from_at = from_at,
          .to_at = to_at};
}

}  // namespace

void store_readings(Context& context, Slot& slot, const GpuSnapshot& gpu, Time at) {
  Slot::Live& live = slot.live;
  Readings readings = gpu.readings;
  update_modes(context.state, slot, readings);
  update_given(slot.this_boot.given, readings);
  if (has_vitals(readings)) slot.gave_vitals = true;
  if (live.read_at) {
    std::vector<Change>& changes = context.changes.readings;
    if (live.misses.unread == kInARow) changes.push_back(answer_change(slot, "silent", live.missed_at, "answered", at));
    compare_readings(slot.pci, live.readings, *live.read_at, readings, at, changes);
  }
  live.readings = std::move(readings);
  live.read_at = at;
  live.misses.unread = 0;
  if (live.readings[Field::kProcessCount].is_observed()) live.processes = gpu.processes;
}

void miss_readings(Context& context, Slot& slot, Time at) {
  Slot::Live& live = slot.live;
  const int unread = count_in_a_row(context, live.misses.unread);
  const bool falls_silent = live.read_at && live.misses.unread < kInARow && unread == kInARow;
  if (falls_silent) context.changes.readings.push_back(answer_change(slot, "answered", *live.read_at, "silent", at));
  live.misses.unread = unread;
  live.missed_at = at;
  live.readings.mark_stale();
}

bool has_vitals(const Readings& readings) {
  return readings.number(Field::kPower) || readings.number(Field::kTemperature) || readings.number(Field::kSmClock) ||
         readings.number(Field::kMemoryUsed);
}

Readings published_readings(const Slot::Live& live, bool overdue) {
  if (!live.read_at) return live.problem.empty() ? live.readings : Readings::unavailable(live.problem);
  Readings readings = live.readings;
  if (overdue) readings.mark_stale();
  if (live.misses.unread < kInARow) return readings;
  for (Reading& reading : readings.all) {
    if (reading.is_observed()) reading = Reading::unavailable(live.problem);
  }
  return readings;
}

}  // namespace gpuwitness::health
