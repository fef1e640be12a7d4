// What an operator has said about a GPU or an incident. All text is sanitized, and every reader may see it.
#pragma once

#include <optional>
#include <string>

#include "base/time.h"
#include "model/pci.h"

namespace gpuwitness {

struct OperatorNote {
  std::string by;  // by their own word
  std::string note;
  Time at{};
  std::optional<Time> until;

  bool is_in_force(Time now) const { return !until || now < *until; }
  // "alice: smells burnt"
  std::string who_and_why() const { return by + (by.empty() || note.empty() ? "" : ": ") + note; }
};

// A GPU that is out of service by hand. It follows the device, or stays with the slot if the device has left the node.
struct Hold : OperatorNote {
  std::string id;
  Pci pci;
  std::optional<int> index;
  std::string uuid;
  std::optional<OperatorNote> release;  // once it has ended; without a name if it ran out
};

}  // namespace gpuwitness
