#pragma once

#include <optional>
#include <string>

#include "model/enums.h"

namespace gpuwitness::tools {

// What a code or kind means, for `gpuwitness explain`.
struct Explanation {
  Kind kind = Kind::kXid;
  std::optional<int> code;
  bool known = false;  // false for a code that the catalog lacks
  std::string mnemonic;
  EventClass event_class = EventClass::kWarning;
  Action action = Action::kNone;
  std::string summary;
  std::string remedy;
  std::string note;
};

}  // namespace gpuwitness::tools
