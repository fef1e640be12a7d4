#include "model/json_fields.h"

namespace gpuwitness {
namespace {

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

Reading decode_reading(const Json& json) {
  Reading reading;
  FieldReader read{json};
  read("state", reading.state);
  read("value", reading.value);
  read("at", reading.at);
  read("fresh", reading.fresh);
  read("reason", reading.reason);
  if (reading.is_observed() && json.value("value", Json()).is_null()) {
    throw std::invalid_argument("an observed reading has no value");
  }
  return reading;
}

}  // namespace

Json encode(const Pci& value) { return value.text(); }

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

void decode(const Json& json, Pci& value) {
  const auto pci = json.is_string() ? parse_pci(json.get_ref<const std::string&>()) : std::nullopt;
  if (!pci) throw std::invalid_argument("expected a PCI address such as 0000:e1:00.0");
  value = *pci;
}

void decode(const Json& json, Readings& value) {
  if (!json.is_object()) throw std::invalid_argument("expected an object");
  for (const auto& [key, item] : json.items()) {
    if (const auto field = from_name<Field>(key)) value.set(*field, decode_reading(item));
  }
}

Json encode(const MessageArguments& value) {
  Json object = Json::object();
  for (const auto& [name, text] : value) object[name] = text;
  return object;
}

void decode(const Json& json, MessageArguments& value) {
  if (!json.is_object()) throw std::invalid_argument("expected an object");
  for (const auto& [name, text] : json.items()) decode(text, value[name]);
}

}  // namespace gpuwitness
