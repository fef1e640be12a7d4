// Converts the program's types to and from JSON, without the cost of including the JSON library. Thread-safe.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace gpuwitness {

enum class JsonStyle : bool { kCompact, kIndented };

// Defined for the types listed at the end of the files *_json.cc.
template <class T>
std::string to_json_text(const T& value, JsonStyle style = JsonStyle::kCompact);

// Unknown keys are ignored and absent ones keep their default, so formats can grow.
template <class T>
Result<T> from_json_text(std::string_view text);

// The body of every HTTP error response.
struct ErrorReply {
  std::string error;
};

}  // namespace gpuwitness
