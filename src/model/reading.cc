#include "model/reading.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gpuwitness {
namespace {

Reading::Meaning meaning_of_text(Field field, std::string_view text) {
  switch (field) {
    case Field::kRecoveryAction:
      return parse_recovery_action(text);
    case Field::kFabricState:
      return parse_fabric_state(text);
    case Field::kFabricStatus:
      return parse_fabric_status(text);
    case Field::kFabricHealth:
      return parse_fabric_summary(text);
    case Field::kFabricBandwidth:
      return parse_fabric_bandwidth(text);
    case Field::kFabricRouteUnhealthy:
      return parse_fabric_route_unhealthy(text);
    case Field::kFabricMisconfiguration:
      return parse_fabric_misconfiguration(text);
    default:
      return {};
  }
}

Reading::Meaning meaning_of(Field field, const Reading& reading) {
  if (reading.reason == "Insufficient Permissions") return Reading::Forbidden();
  if (const auto* text = std::get_if<std::string>(&reading.value)) return meaning_of_text(field, *text);
  const auto* names = std::get_if<std::vector<std::string>>(&reading.value);
  if (field != Field::kThrottleReasons || names == nullptr) return {};
  Throttling throttling;
  for (const std::string& name : *names) throttling.add(parse_throttle_reason(name));
  return throttling;
}

}  // namespace

Readings Readings::unavailable(const std::string& why) {
  Readings readings;
  for (const Field field : kAllFields) {
    const bool is_usually_read = !is_extra(field) && field_info(field).group != FieldInfo::Group::kJetson;
    if (is_usually_read) readings.set(field, Reading::unavailable(why));
  }
  return readings;
}

void Readings::set(Field field, Reading reading) {
  reading.meaning = meaning_of(field, reading);
  (*this)[field] = std::move(reading);
}

std::vector<std::string> Readings::throttle_reasons() const {
  return (*this)[Field::kThrottleReasons].get<std::vector<std::string>>().value_or(std::vector<std::string>());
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

}  // namespace gpuwitness
