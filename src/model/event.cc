#include "model/event.h"

#include <fmt/core.h>

namespace gpuwitness {

std::string title(Kind kind, std::optional<int> code) {
  if (!code) return std::string(name(kind));
  return fmt::format("{} {}", kind == Kind::kSxid ? "SXid" : "Xid", *code);
}

}  // namespace gpuwitness
