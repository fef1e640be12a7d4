#include "core/json_codec.h"

#include <cmath>

#include "core/text.h"

namespace gpuwitness {
namespace {

constexpr Duration kLongest = 24h * 36500;

Json encode_reading(const Reading& reading) {
  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(4);
  json["state"] = name(reading.state);
  if (reading.is_observed()) {
    json["value"] = encode(reading.value);
    json["at"] = encode(reading.at);
    json["fresh"] = reading.fresh;
  } else if (reading.state == Reading::State::kUnavailable) {
    json["reason"] = reading.reason;
  }
  return json;
}

void decode_reading(const Json& json, Reading& reading) {
  FieldReader read{json};
  read("state", reading.state);
  read("value", reading.value);
  read("at", reading.at);
  read("fresh", reading.fresh);
  read("reason", reading.reason);
  if (reading.is_observed() && json.value("value", Json()).is_null()) {
    throw std::invalid_argument("an observed reading has no value");
  }
}

}  // namespace

std::string dump_json(const Json& json, JsonStyle style) {
  return json.dump(style == JsonStyle::kIndented ? 2 : -1, ' ', false, Json::error_handler_t::replace);
}

Json encode(const std::string& value) { return value.empty() ? Json() : Json(value); }
Json encode(const Pci& value) { return value.text(); }
Json encode(Time value) { return format_time(value); }
Json encode(Duration value) { return value.count(); }

Json encode(const Reading::Value& value) {
  const double* number = std::get_if<double>(&value);
  if (number != nullptr && *number == std::trunc(*number) && std::abs(*number) < 1e15) {
    return static_cast<int64_t>(*number);
  }
  return std::visit([](const auto& held) { return Json(held); }, value);
}

Json encode(const Readings& value) {
  Json json = Json::object();
  auto& object = json.get_ref<Json::object_t&>();
  object.reserve(kFieldCount);
  for (const Field field : kAllFields) {
    // One that was not asked for is not known to be unsupported.
    if (!is_extra(field) || value[field].state != Reading::State::kUnsupported)
      object.emplace_back(name(field), encode_reading(value[field]));
  }
  return json;
}

void decode(const Json& json, std::string& value) {
  if (!json.is_string() && !json.is_null()) throw std::invalid_argument("expected text");
  value = json.is_null() ? "" : json.get<std::string>();
}

void decode(const Json& json, Pci& value) {
  const auto pci = json.is_string() ? parse_pci(json.get_ref<const std::string&>()) : std::nullopt;
  if (!pci) throw std::invalid_argument("expected a PCI address such as 0000:e1:00.0");
  value = *pci;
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
  if (value > kLongest || value < -kLongest) throw std::invalid_argument("expected at most 100 years");
}

void decode(const Json& json, Reading::Value& value) {
  if (json.is_boolean()) {
    value = json.get<bool>();
  } else if (json.is_number()) {
    value = json.get<double>();
  } else if (json.is_string()) {
    value = printable(json.get_ref<const std::string&>());
  } else {
    auto& list = value.emplace<std::vector<std::string>>();
    decode(json, list);
    for (std::string& item : list) item = printable(item);
  }
}

void decode(const Json& json, Readings& value) {
  if (!json.is_object()) throw std::invalid_argument("expected an object");
  for (const auto& [key, item] : json.items()) {
    if (const auto field = from_name<Field>(key)) decode_reading(item, value[*field]);
  }
}

}  // namespace gpuwitness
