// Turns one list of a struct's fields into both directions of its JSON. For .cc files only: it is slow to compile.
//
//   template <class F> void fields(Incident& v, F& f) { f("id", v.id); ... }
//
// Empty text and absent optionals are null. Enumerations, times and addresses are text.
#pragma once

#include <deque>
#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <variant>
#include <vector>

#include "base/enum_names.h"
#include "base/json.h"
#include "base/result.h"
#include "base/time.h"

namespace gpuwitness {

using Json = nlohmann::ordered_json;

// A value whose type only the JSON text tells.
using PlainValue = std::variant<double, bool, std::string, std::vector<std::string>>;

// A parsed value takes far more memory than its text, and a decoded list's entries take more still. So both are
// limited. A type can have a limit of its own, by specialising kMaxValues.
template <class T>
constexpr size_t kMaxValues = 1000000;
constexpr size_t kMaxListBytes = 32 << 20;

// Refuses nesting that would overflow the stack.
Result<Json> parse_json(std::string_view text, size_t max_values = kMaxValues<Json>);
// The exception's message, sanitized and without the JSON library's error number.
std::string to_string(const std::exception& error);
// Never throws: invalid UTF-8 is replaced.
std::string dump_json(const Json& json, JsonStyle style = JsonStyle::kCompact);

struct UnknownName : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// The `decode` functions throw on a wrong type; `from_json_text` catches it.
Json encode(const std::string& value);
Json encode(Time value);
Json encode(Duration value);
Json encode(const PlainValue& value);
void decode(const Json& json, std::string& value);
void decode(const Json& json, Time& value);
void decode(const Json& json, Duration& value);
void decode(const Json& json, PlainValue& value);

template <class T>
Json encode(const T& value);
template <class T>
void decode(const Json& json, T& value);

struct FieldWriter {
  Json& object;
  template <class T>
  void operator()(const char* key, const T& value) {
    object.get_ref<Json::object_t&>().emplace_back(key, encode(value));
  }
};

struct FieldReader {
  const Json& object;
  template <class T>
  void operator()(const char* key, T& value) {
    const auto found = object.find(std::string_view(key));
    if (found == object.end() || found->is_null()) return;
    try {
      decode(*found, value);
    } catch (const UnknownName& error) {
      throw UnknownName(std::string(key) + ": " + error.what());
    } catch (const std::exception& error) {
      throw std::invalid_argument(std::string(key) + ": " + error.what());
    }
  }
};

// A map is a list of these, as its keys need not be text.
template <class Key, class Value>
struct MapEntry {
  Key key{};
  Value value{};
};
template <class Key, class Value, class F>
void fields(MapEntry<Key, Value>& v, F& f) {
  f("key", v.key);
  f("value", v.value);
}

template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Map = requires { typename T::mapped_type; };
template <class T>
concept List = requires(T value) { value.emplace_back(); };

template <class T>
Json encode(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return name(value);
  } else if constexpr (Optional<T>) {
    return value ? encode(*value) : Json();
  } else if constexpr (Map<T>) {
    Json list = Json::array();
    for (const auto& [key, item] : value) {
      list.push_back(encode(MapEntry<typename T::key_type, typename T::mapped_type>{key, item}));
    }
    return list;
  } else if constexpr (List<T>) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(encode(item));
    return list;
  } else {
    Json object = Json::object();
    size_t keys = 0;
    auto count = [&keys](const char* /*key*/, const auto& /*value*/) { ++keys; };
    fields(const_cast<T&>(value), count);
    object.get_ref<Json::object_t&>().reserve(keys);  // growing it would copy all that it holds
    FieldWriter writer{object};
    fields(const_cast<T&>(value), writer);  // one list of fields serves both directions; this one only reads
    return object;
  }
}

template <class T>
void decode(const Json& json, T& value) {
  const auto expect = [](bool good, const char* what) {
    if (!good) throw std::invalid_argument(std::string("expected ") + what);
  };
  if constexpr (std::is_same_v<T, bool>) {
    expect(json.is_boolean(), "true or false");
    value = json.get<bool>();
  } else if constexpr (std::is_arithmetic_v<T>) {
    expect(json.is_number(), "a number");
    const auto number = json.get<double>();
    using Limits = std::numeric_limits<T>;
    const bool fits =
        number >= static_cast<double>(Limits::lowest()) && number < static_cast<double>(Limits::max()) + 1;
    expect(fits || (std::is_same_v<T, uint64_t> && json.is_number_unsigned()), "a number in its range");
    value = json.get<T>();
  } else if constexpr (std::is_enum_v<T>) {
    expect(json.is_string(), "a name");
    const auto known = from_name<T>(json.get_ref<const std::string&>());
    if (!known) throw UnknownName("unknown value " + dump_json(json));
    value = *known;
  } else if constexpr (Optional<T>) {
    decode(json, value.emplace());
  } else if constexpr (Map<T>) {
    std::vector<MapEntry<typename T::key_type, typename T::mapped_type>> entries;
    decode(json, entries);
    for (auto& entry : entries) value[entry.key] = std::move(entry.value);
  } else if constexpr (List<T>) {
    expect(json.is_array(), "a list");
    expect(json.size() <= kMaxListBytes / sizeof(typename T::value_type), "a shorter list");
    for (const Json& item : json) decode(item, value.emplace_back());
  } else {
    expect(json.is_object(), "an object");
    FieldReader reader{json};
    fields(value, reader);
  }
}

}  // namespace gpuwitness
