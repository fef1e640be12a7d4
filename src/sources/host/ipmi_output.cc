#include "sources/host/ipmi_output.h"

#include <algorithm>
#include <array>
#include <map>
#include <span>

#include "base/text.h"

namespace gpuwitness::host {
namespace {

constexpr size_t kMaxSensors = 1024;
constexpr size_t kMaxLogEntries = 65536;
constexpr size_t kMaxSensorNameBytes = 64;
constexpr size_t kMaxReadingBytes = 200;

// How a bad state starts, in lower case. A discrete sensor's status column says "ok" whatever its state.
constexpr std::string_view kBadSupplyStates[] = {"failure detected", "power supply ac lost", "ac lost",
                                                 "ac out-of-range", "config error"};
constexpr std::string_view kBadStatesOfAnyPart[] = {"predictive failure",     "redundancy lost",
                                                    "redundancy degraded",    "non-redundant",
                                                    "transition to critical", "transition to non-recoverable",
                                                    "transition to degraded", "transition to off line"};
constexpr std::string_view kBoardFaults[] = {"ierr",
                                             "thermal trip",
                                             "configuration error",
                                             "uncorrectable machine check",
                                             "uncorrectable ecc",
                                             "pci perr",
                                             "pci serr",
                                             "bus uncorrectable error",
                                             "bus fatal error",
                                             "correctable ecc logging limit",
                                             "memory device disabled",
                                             "fault status"};

bool starts_with_any(std::string_view text, std::span<const std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

// `reading` is in lower case. "Predictive Failure Deasserted" is good news.
bool has_state(std::string_view reading, std::span<const std::string_view> starts) {
  return std::ranges::any_of(split(reading, ", "), [&](std::string_view state) {
    return starts_with_any(state, starts) && !state.ends_with("deasserted");
  });
}

// Such a sensor only says "State Asserted" or "State Deasserted". `name` is in lower case.
bool is_named_for_a_fault(std::string_view name) {
  return std::ranges::any_of(std::array{"fail", "fault", "caterr", "ierr", "mcerr"},
                             [&](const char* word) { return contains(name, word); }) &&
         !contains(name, "default");
}

// `sensor` starts with its type, as in "Processor CPU Machine Chk".
bool is_logged_board_fault(const std::string& sensor, const std::string& event) {
  constexpr std::string_view kTypes[] = {"processor", "memory", "critical interrupt"};
  constexpr std::string_view kWorsenings[] = {"transition to critical from less", "transition to non-recoverable"};
  const bool has_worsened =
      starts_with_any(event, kWorsenings) || (event.starts_with("state asserted") && is_named_for_a_fault(sensor));
  return starts_with_any(event, kBoardFaults) || (starts_with_any(sensor, kTypes) && has_worsened);
}

// IPMI's entity ids: 10 is a power supply and 19 a group of them, 29 a fan and 30 a group. Not every vendor sets them.
BmcPart part_of(const std::string& name, std::string_view entity, std::string_view reading) {
  const std::string_view id = before(entity, ".");
  if (reading.ends_with("degrees c") || reading.ends_with("degrees f")) return BmcPart::kTemperature;
  const bool is_named_supply = contains(name, "psu") || contains(name, "power suppl") ||
                               (name.starts_with("ps") && name.size() > 2 && (name[2] == ' ' || is_digit(name[2])));
  if (id == "10" || id == "19" || is_named_supply || reading.ends_with("watts") || has_state(reading, kBadSupplyStates))
    return BmcPart::kPowerSupply;
  if (id == "29" || id == "30" || contains(name, "fan") || reading.ends_with("rpm")) return BmcPart::kFan;
  return BmcPart::kBoard;
}

// `status` is "ok", or "l" or "u" for lower or upper, and "nc", "cr" or "nr" in rising severity.
bool is_past_threshold(const std::string& name, std::string_view status, std::string_view reading) {
  if (reading.ends_with("unspecified")) return false;  // some boards show a working part's presence like this
  const bool is_critical = status.ends_with("cr") || status.ends_with("nr");
  if (contains(reading, "degrees")) {
    const bool is_inlet = contains(name, "inlet") || contains(name, "ambient");
    return !status.starts_with('l') && (is_critical || (is_inlet && status.ends_with("nc")));
  }
  if (reading.ends_with("rpm") || reading.ends_with("percent")) return is_critical && !status.starts_with('u');
  return is_critical;
}

BmcSensor::State state_of(const BmcSensor& sensor, const std::string& name, std::string_view status,
                          const std::string& reading) {
  using State = BmcSensor::State;
  if (status == "ns" || reading == "no reading" || reading == "disabled") return State::kUnread;
  // A fan without thresholds is "ok" at any speed. So is an empty header.
  if (sensor.part == BmcPart::kFan && status == "ok" && reading == "0 rpm") return State::kAbsent;
  if (reading == "state asserted" && is_named_for_a_fault(name)) return State::kFailed;
  if (!reading.empty() && (is_digit(reading[0]) || reading[0] == '-'))
    return is_past_threshold(name, status, reading) ? State::kFailed : State::kGood;
  constexpr std::string_view kBadBatteryStates[] = {"low", "failed"};
  const bool has_failed = has_state(reading, kBadSupplyStates) || has_state(reading, kBadStatesOfAnyPart) ||
                          has_state(reading, kBoardFaults) || has_state(reading, kBadBatteryStates);
  if (has_failed) return State::kFailed;
  const bool is_empty_bay = reading.empty() && sensor.part == BmcPart::kPowerSupply;
  return is_empty_bay || reading.ends_with("absent") ? State::kAbsent : State::kGood;
}

std::vector<std::string_view> columns_of(std::string_view line) {
  std::vector<std::string_view> columns = split(line, "|");
  for (std::string_view& column : columns) column = trim(column);
  return columns;
}

// "PS1 Status | C8h | ok | 10.1 | Presence detected"
std::optional<BmcSensor> parse_sensor(std::string_view line) {
  const auto columns = columns_of(line);
  if (columns.size() != 5 || !columns[1].ends_with('h')) return std::nullopt;
  const std::string name = lower(columns[0]);
  const std::string reading = lower(columns[4]);
  BmcSensor sensor{.name = sanitize(columns[0], kMaxSensorNameBytes),
                   .entity = sanitize(columns[3], 16),
                   .part = part_of(name, columns[3], reading),
                   .reading = sanitize(columns[4].empty() ? "no state" : columns[4], kMaxReadingBytes)};
  sensor.key = fmt::format("{} {} {}", sensor.name, sanitize(columns[1], 8), sensor.entity);
  sensor.state = state_of(sensor, name, columns[2], reading);
  if (columns[2] != "ok" && columns[2] != "ns") sensor.reading += fmt::format(" ({})", sanitize(columns[2], 8));
  const bool can_be_pulled = sensor.part == BmcPart::kFan || sensor.part == BmcPart::kPowerSupply;
  sensor.shows_its_part = can_be_pulled && sensor.state != BmcSensor::State::kUnread &&
                          sensor.state != BmcSensor::State::kAbsent &&
                          (reading.ends_with("rpm") || contains(reading, "presen"));
  return sensor;
}

}  // namespace

std::vector<BmcSensor> parse_sensors(std::string_view text) {
  std::vector<BmcSensor> sensors;
  std::map<std::string, int> uses;
  for (const std::string_view line : split(text, "\n")) {
    auto sensor = sensors.size() < kMaxSensors ? parse_sensor(line) : std::nullopt;
    if (!sensor) continue;
    // Two verdicts on one subject would undo each other.
    if (const int earlier = uses["key " + sensor->key]++; earlier > 0) sensor->key += fmt::format(" #{}", earlier + 1);
    ++uses[sensor->name];
    sensors.push_back(std::move(*sensor));
  }
  for (BmcSensor& sensor : sensors) {
    if (uses[sensor.name] > 1) sensor.name += " " + sensor.entity;
  }
  return sensors;
}

// "34 | 02/25/2025 | 16:50:09 | Memory #0x02 | Uncorrectable ECC (DIMM | D7) | Asserted"
std::vector<BmcLogEntry> parse_event_log(std::string_view text) {
  std::vector<BmcLogEntry> entries;
  for (const std::string_view line : split(text, "\n")) {
    auto columns = columns_of(line);
    if (columns.size() < 2 || !parse_integer<uint16_t>(columns[0], 16) || entries.size() == kMaxLogEntries) continue;
    // An OEM's entry has fewer columns. An event can have bars in it, and its direction can be missing.
    columns.resize(std::max<size_t>(columns.size(), 5));
    const auto direction = std::find_if(columns.begin() + 5, columns.end(), [](std::string_view column) {
      return column == "Asserted" || column == "Deasserted";
    });
    const std::string event = sanitize(join({columns.begin() + 4, direction}, " | "), kMaxReadingBytes);
    const bool is_over = direction != columns.end() && *direction == "Deasserted";
    entries.push_back({.identity = fmt::format("{} {}", columns[0], trim(before(event, "("))),
                       .sensor = sanitize(columns[3], kMaxSensorNameBytes),
                       .event = event,
                       .is_board_fault = !is_over && is_logged_board_fault(lower(columns[3]), lower(event))});
  }
  return entries;
}

std::optional<EventLogInfo> parse_event_log_info(std::string_view text) {
  const auto value_of = [&](std::string_view name) { return trim(after(before(after(text, name), "\n"), ":")); };
  const auto entries = parse_integer<uint32_t>(value_of("Entries"));
  if (!entries) return std::nullopt;
  return EventLogInfo{*entries,
                      fmt::format("{}/{}/{}", *entries, value_of("Last Add Time"), value_of("Last Del Time"))};
}

}  // namespace gpuwitness::host
