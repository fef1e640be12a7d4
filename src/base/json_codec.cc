#include "base/json_codec.h"

#include <cmath>

#include "base/text.h"

namespace gpuwitness {
namespace {

constexpr Duration kMaxJsonDuration = 24h * 36500;

}  // namespace

std::string dump_json(const Json& json, JsonStyle style) {
  return json.dump(style == JsonStyle::kIndented ? 2 : -1, ' ', false, Json::error_handler_t::replace);
}

Json encode(const std::string& value) { return value.empty() ? Json() : Json(value); }
Json encode(Time value) { return format_time(value); }
Json encode(Duration value) { return value.count(); }

Json encode(const PlainValue& value) {
  const double* number = std::get_if<double>(&value);
  if (number != nullptr && *number == std::trunc(*number) && std::abs(*number) < 1e15) {
    return static_cast<int64_t>(*number);
  }
  return std::visit([](const auto& held) { return Json(held); }, value);
}

void decode(const Json& json, std::string& value) {
  if (!json.is_string() && !json.is_null()) throw std::invalid_argument("expected text");
  value = json.is_null() ? "" : json.get<std::string>();
}

void decode(const Json& json, Time& value) {
  std::string_view text = json.is_string() ? json.get_ref<const std::string&>() : std::string_view();
  const auto time = consume_time(text);
  if (!time) throw std::invalid_argument("expected a time such as 2026-06-10T03:12:09.250Z");
  value = *time;
}

void decode(const Json& json, Duration& value) {
  int64_t milliseconds = 0;
  decode(json, milliseconds);
  value = Duration(milliseconds);
  if (value > kMaxJsonDuration || value < -kMaxJsonDuration) throw std::invalid_argument("expected at most 100 years");
}

void decode(const Json& json, PlainValue& value) {
  if (json.is_boolean()) {
    value = json.get<bool>();
  } else if (json.is_number()) {
    value = json.get<double>();
  } else if (json.is_string()) {
    value = sanitize(json.get_ref<const std::string&>());
  } else {
    auto& list = value.emplace<std::vector<std::string>>();
    decode(json, list);
    for (std::string& item : list) item = sanitize(item);
  }
}

}  // namespace gpuwitness
