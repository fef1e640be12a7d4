#include "model/reading.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace gpuwitness {

Readings Readings::unavailable(const std::string& why) {
  Readings readings;
  readings.all.fill(Reading::unavailable(why));
  readings[Field::kPowerMode] = readings[Field::kModulePower] = {};  // only a Jetson has them
  std::fill(readings.all.begin() + static_cast<int>(Field::kPcieReplays), readings.all.end(),
            Reading());  // seldom asked
  return readings;
}

void Readings::mark_stale() {
  for (Reading& reading : all) reading.fresh = false;
}

std::string to_string(const Reading& reading) {
  if (!reading.is_observed()) return std::string(name(reading.state));
  if (const auto* number = std::get_if<double>(&reading.value)) return fmt::format("{}", *number);
  if (const auto* flag = std::get_if<bool>(&reading.value)) return *flag ? "yes" : "no";
  if (const auto* text = std::get_if<std::string>(&reading.value)) return *text;
  const auto& list = std::get<std::vector<std::string>>(reading.value);
  return list.empty() ? "none" : join(list, ", ");
}

std::string describe_throttle_reasons(const std::vector<std::string>& reasons) {
  using Wording = std::pair<std::string_view, std::string_view>;
  constexpr Wording kWords[] = {
      {"gpu_idle", "idle"},
      {"applications_clocks_setting", "clocks set by an operator"},
      {"sw_power_cap", "software power cap"},
      {"hw_slowdown", "hardware slowdown"},
      {"sync_boost", "held to the clock of its group"},
      {"sw_thermal_slowdown", "software thermal slowdown"},
      {"hw_thermal_slowdown", "hardware thermal slowdown"},
      {"hw_power_brake_slowdown", "power brake"},
      {"display_clock_setting", "display clock setting"},
  };
  std::vector<std::string> words;
  for (const std::string& reason : reasons) {
    const auto* known = std::ranges::find(kWords, reason, &Wording::first);
    words.emplace_back(known == std::end(kWords) ? reason : known->second);
  }
  return join(words, ", ");
}

}  // namespace gpuwitness
