// Defines to_json_text() and from_json_text() of base/json.h, for a file that has the `fields` of the types it
// converts. A file named *_json.cc also offers them to other files, with GPUWITNESS_JSON.
#pragma once

#include "base/json_codec.h"

namespace gpuwitness {

template <class T>
std::string to_json_text(const T& value, JsonStyle style) {
  return dump_json(encode(value), style);
}

template <class T>
Result<T> from_json_text(std::string_view text) {
  const auto json = parse_json(text, kMaxValues<T>);
  if (!json) return propagate(json);
  try {
    T value{};
    decode(*json, value);
    return value;
  } catch (const UnknownName& error) {
    return tl::unexpected(Error{to_string(error), ErrorCode::kUnknownName});
  } catch (const std::exception& error) {
    return fail("{}", to_string(error));
  }
}

#define GPUWITNESS_JSON(T)                                \
  template std::string to_json_text(const T&, JsonStyle); \
  template Result<T> from_json_text<T>(std::string_view)

}  // namespace gpuwitness
