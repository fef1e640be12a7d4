#include "apps/tools/comparison.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "catalog/slowness.h"

namespace gpuwitness::tools {
namespace {

using catalog::Threshold;

std::vector<const Readings*> peer_readings(const GpuReport& gpu, const std::vector<GpuReport>& all) {
  std::vector<const Readings*> peers;
  for (const GpuReport& other : all) {
    if (other.pci != gpu.pci && other.model == gpu.model) peers.push_back(&other.readings);
  }
  return peers;
}

// How many of the peers have each value.
std::map<std::string, size_t> tally_of(const std::vector<const Readings*>& peers, Field field) {
  std::map<std::string, size_t> tally;
  for (const Readings* peer : peers) {
    if ((*peer)[field].is_observed() && (*peer)[field].fresh) ++tally[to_string((*peer)[field])];
  }
  return tally;
}

std::string describe_peers(const std::vector<const Readings*>& peers, Field field) {
  std::vector<double> numbers;
  for (const Readings* peer : peers) {
    if (const auto number = peer->number(field)) numbers.push_back(*number);
  }
  if (!numbers.empty()) {
    const auto [lowest, highest] = std::ranges::minmax(numbers);
    return lowest == highest ? fmt::format("{}", lowest) : fmt::format("{} to {}", lowest, highest);
  }
  std::vector<std::string> values;
  for (const auto& [value, count] : tally_of(peers, field)) values.push_back(value);
  return join(values, "; ");
}

// The value that more peers have than share the GPU's own; empty if there is none.
std::string commoner_value(const Readings& own, const std::vector<const Readings*>& peers, Field field) {
  if (!own[field].is_observed()) return "";
  auto tally = tally_of(peers, field);
  const size_t like_it = tally[to_string(own[field])];
  const auto commonest = std::ranges::max_element(tally, {}, [](const auto& entry) { return entry.second; });
  return commonest->second > like_it ? commonest->first : "";
}

std::optional<catalog::Pace> busy_pace_of(const Readings& readings, const catalog::Thresholds& thresholds) {
  const auto busy = thresholds.number(Threshold::kSlowUtilization);
  const auto clock = readings.number(Field::kSmClock);
  const auto power = readings.number(Field::kPower);
  if (!busy || !clock || !power || readings.number(Field::kUtilization).value_or(0) < *busy) return std::nullopt;
  return catalog::Pace{*clock, *power};
}

// One look is too little for an incident, but enough to point at.
std::string slowness_of(const Readings& own, const std::vector<const Readings*>& peers,
                        const catalog::Thresholds& thresholds) {
  const auto own_pace = busy_pace_of(own, thresholds);
  std::vector<catalog::Pace> paces;
  for (const Readings* peer : peers) {
    const auto pace = busy_pace_of(*peer, thresholds);
    if (pace && catalog::power_limit_of(*peer) == catalog::power_limit_of(own)) paces.push_back(*pace);
  }
  if (!own_pace || paces.empty()) return "";
  const catalog::Pace usual = catalog::median(paces);
  if (!catalog::is_slow(*own_pace, usual, thresholds)) return "";
  return fmt::format("slow just now: its busy peers have {:.0f} MHz at {:.0f} W, and it draws {:.0f} W",
                     usual.clock_mhz, usual.power_watts, own_pace->power_watts);
}

}  // namespace

std::vector<ComparedReading> compare_with_peers(const GpuReport& gpu, const std::vector<GpuReport>& all) {
  using enum Field;
  const auto peers = peer_readings(gpu, all);
  std::vector<ComparedReading> rows;
  for (const Field field : {kUtilization, kMemoryUtilization, kSmClock, kThrottleReasons, kPower, kEnforcedPowerLimit,
                            kTemperature, kMemoryTemperature, kPcieGeneration, kPcieWidth, kNvlinksUp, kEccMode,
                            kEccUncorrectedLifetime, kRemappedCorrectable, kRemappedUncorrectable, kVbiosVersion}) {
    const Reading& own = gpu.readings[field];
    if (own.state == Reading::State::kUnsupported) continue;
    rows.push_back(
        {field, own.is_observed() && own.fresh ? to_string(own) : "unavailable", describe_peers(peers, field)});
  }
  return rows;
}

std::vector<std::string> oddities_of(const GpuReport& gpu, const std::vector<GpuReport>& all,
                                     const catalog::Thresholds& thresholds) {
  const Readings& own = gpu.readings;
  const auto peers = peer_readings(gpu, all);
  std::vector<std::string> oddities;
  if (std::string slowness = slowness_of(own, peers, thresholds); !slowness.empty())
    oddities.push_back(std::move(slowness));
  const Field limit =
      own[Field::kEnforcedPowerLimit].is_observed() && !commoner_value(own, peers, Field::kEnforcedPowerLimit).empty()
          ? Field::kEnforcedPowerLimit
          : Field::kPowerLimit;
  if (const std::string usual = commoner_value(own, peers, limit); !usual.empty())
    oddities.push_back(fmt::format("power limit {} W, and its peers' {} W", to_string(own[limit]), usual));
  if (!commoner_value(own, peers, Field::kEccMode).empty())
    oddities.emplace_back(own.flag(Field::kEccMode).value_or(false) ? "ECC is on, and off for its peers"
                                                                    : "ECC is off, and on for its peers");
  if (const std::string usual = commoner_value(own, peers, Field::kVbiosVersion); !usual.empty())
    oddities.push_back(fmt::format("VBIOS {}, and its peers' {}", to_string(own[Field::kVbiosVersion]), usual));

  const auto width = own.number(Field::kPcieWidth);
  const auto possible_width = own.number(Field::kMaxPcieWidth);
  if (catalog::is_working(own) && width && possible_width && *width < *possible_width)
    oddities.push_back(fmt::format("under load its PCIe link lacks {} lanes", *possible_width - *width));

  const auto count = [&](Field field) { return own.number(field).value_or(0); };
  const double rows = count(Field::kRemappedCorrectable) + count(Field::kRemappedUncorrectable);
  if (const auto heavy = thresholds.number(Threshold::kPastRemappedRows); heavy && rows >= *heavy)
    oddities.push_back(fmt::format("{} memory rows were remapped in the GPU's life", rows));
  const double errors = count(Field::kEccUncorrectedLifetime);
  if (const auto heavy = thresholds.number(Threshold::kPastUncorrectedErrors); heavy && errors >= *heavy)
    oddities.push_back(fmt::format("{} uncorrectable memory errors in the GPU's life", errors));
  return oddities;
}

}  // namespace gpuwitness::tools
