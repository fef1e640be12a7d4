// Fans, power supplies, temperatures and board faults, by the BMC's word. The state comes from its sensors. Its event
// log is never cleared, so only entries that are new count, and only for the faults that many boards have no sensor
// for.
#include "health/host_checks/bmc.h"

#include <set>

#include "base/text.h"
#include "catalog/wording.h"
#include "health/host_checks/host_view.h"

namespace gpuwitness::health {
namespace {

constexpr Duration kLoggedFaultLasts = 24h;
constexpr size_t kMaxLoggedFaults = 32;
constexpr size_t kMaxSuspects = 4;
// The subjects of what is stored beside the fans and supplies that have been present.
constexpr const char* kLogPosition = "event log";  // its label is the newest entry's identity
constexpr std::string_view kLogged = "logged ";    // before a sensor's name; `best` is when, in Unix seconds

catalog::Reason reason_of_part(BmcPart part) {
  switch (part) {
    case BmcPart::kFan:
      return "bmc_fan";
    case BmcPart::kPowerSupply:
      return "bmc_power_supply";
    case BmcPart::kTemperature:
      return "bmc_temperature";
    case BmcPart::kBoard:
      break;
  }
  return "bmc_board";
}

Fault bmc_fault(catalog::Reason reason, const std::string& sensor, std::string evidence) {
  return {.reason = reason,
          .arguments = {{"sensor", sensor}},
          .action = Action::kInspectHardware,
          .evidence = std::move(evidence)};
}

bool is_lost(const HostView& view, const BmcSensor& sensor) {
  return sensor.state == BmcSensor::State::kUnread && view.expects(std::nullopt, sensor.key);
}

// A supply that is pulled stops giving readings. But so does everything after the point where the BMC falls silent.
bool has_fallen_silent(const HostView& view, const std::vector<BmcSensor>& sensors) {
  std::set<std::string> lost_at_the_end;
  for (auto sensor = sensors.rbegin(); sensor != sensors.rend() && sensor->state == BmcSensor::State::kUnread;
       ++sensor) {
    if (is_lost(view, *sensor)) lost_at_the_end.insert(sensor->entity);
  }
  const auto lost = std::ranges::count_if(sensors, [&](const BmcSensor& sensor) { return is_lost(view, sensor); });
  const auto read =
      std::ranges::count_if(sensors, [](const BmcSensor& sensor) { return sensor.state != BmcSensor::State::kUnread; });
  return lost_at_the_end.size() > 1 || lost > read;
}

Verdict judge_sensor(HostView& view, const BmcSensor& sensor, bool is_bmc_silent) {
  using State = BmcSensor::State;
  if (sensor.shows_its_part) view.expect(std::nullopt, sensor.key);
  const std::string evidence = fmt::format("{}: {}", sensor.name, sensor.reading);
  if (sensor.state == State::kFailed) {
    Fault fault = bmc_fault(reason_of_part(sensor.part), sensor.name, evidence);
    fault.debounce = true;
    fault.can_be_accepted = true;  // some boards always show one, as for a second supply that was never fitted
    return Verdict::fault(std::move(fault));
  }
  if (sensor.state == State::kGood) return Verdict::clear();
  if (!view.expects(std::nullopt, sensor.key))
    return sensor.state == State::kAbsent ? Verdict::clear() : Verdict::no_evidence();
  if (sensor.state == State::kUnread && is_bmc_silent) return Verdict::no_evidence();
  Fault fault = bmc_fault("bmc_part_gone", sensor.name, evidence);
  fault.debounce = true;
  if (sensor.state == State::kUnread) fault.pending_for = view.settings.grace_period;  // as while the BMC restarts
  return Verdict::fault(std::move(fault));
}

// If the entry that was the newest is gone, the log has been cleared, and all are new.
void note_new_entries(HostView& view, const std::vector<BmcLogEntry>& log) {
  const bool is_first_look = !view.expects(std::nullopt, kLogPosition);
  Expected& position = view.expect(std::nullopt, kLogPosition);
  const std::string newest_seen = std::exchange(position.label, log.empty() ? "" : log.back().identity);
  if (is_first_look) return;
  for (auto entry = log.rbegin(); entry != log.rend() && entry->identity != newest_seen; ++entry) {
    const auto logged = std::ranges::count_if(view.all_expected(),
                                              [](const Expected& one) { return one.subject.starts_with(kLogged); });
    if (!entry->is_board_fault || static_cast<size_t>(logged) >= kMaxLoggedFaults) continue;
    Expected& fault = view.expect(std::nullopt, std::string(kLogged) + entry->sensor);
    fault.label = entry->event;
    fault.best = seconds(view.now.wall.time_since_epoch());
  }
}

Verdict judge_logged(HostView& view, const Expected& logged) {
  if (seconds(view.now.wall.time_since_epoch()) - logged.best >= seconds(kLoggedFaultLasts)) {
    view.forget(logged);
    return Verdict::clear(ClosedBy::kQuiet);
  }
  const std::string sensor = logged.subject.substr(kLogged.size());
  return Verdict::fault(bmc_fault("bmc_logged", sensor, fmt::format("{}: {}", sensor, logged.label)));
}

}  // namespace

Rulings judge_bmc(HostView& view) {
  const BmcSnapshot* bmc = view.bmc;
  if (bmc == nullptr) return std::nullopt;
  std::vector<Ruling> rulings;
  rulings.reserve(bmc->sensors.size());
  const bool is_silent = !bmc->problem.empty() || has_fallen_silent(view, bmc->sensors);
  for (const BmcSensor& sensor : bmc->sensors)
    rulings.push_back({{Kind::kBmc, std::nullopt, sensor.key}, judge_sensor(view, sensor, is_silent)});
  if (bmc->log) note_new_entries(view, *bmc->log);
  if (!bmc->problem.empty()) return rulings;
  for (const Expected& expected : view.all_expected()) {
    if (expected.subject.starts_with(kLogged))
      rulings.push_back({{Kind::kBmc, std::nullopt, expected.subject}, judge_logged(view, expected)});
  }
  return rulings;
}

void add_bmc_suspects(const State& state, Fault& fault) {
  std::vector<std::string> sensors;
  for (const OpenIncident& incident : state.open) {
    const bool is_suspect =
        incident.kind == Kind::kBmc && incident.reason != "bmc_board" && incident.reason != "bmc_logged";
    if (is_suspect && sensors.size() < kMaxSuspects && incident.arguments.contains("sensor"))
      sensors.push_back(incident.arguments.at("sensor"));
  }
  if (sensors.empty()) return;
  fault.arguments[catalog::argument::kBmcSuspects] = join(sensors, ", ");
  fault.evidence += "; the BMC reports " + join(sensors, ", ");
}

}  // namespace gpuwitness::health
