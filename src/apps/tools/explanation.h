// `gpuwitness explain CODE`: what a code or a kind of incident means. Pure functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "catalog/policy.h"

namespace gpuwitness::tools {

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

  // These two are not in the JSON.
  std::string consequence;     // what it does to the GPU or the node, and until when
  bool set_by_policy = false;  // the class or the action is the site's, and not the catalog's
};

// `subject` is as the operator typed it: "119", "xid119", "SXid 20034", or a kind such as "fell_off_bus".
Result<Explanation> explain(std::string_view subject, const catalog::Policy& policy);

}  // namespace gpuwitness::tools
