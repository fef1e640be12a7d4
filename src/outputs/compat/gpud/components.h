// gpud's components, and which of our incidents each one shows.
#pragma once

#include <span>

#include "model/incident.h"

namespace gpuwitness::compat {

constexpr std::string_view kXidComponent = "accelerator-nvidia-error-xid";
constexpr std::string_view kSxidComponent = "accelerator-nvidia-error-sxid";
constexpr std::string_view kEccComponent = "accelerator-nvidia-ecc";

// A component without an incident has a state only where it applies: some GPU has `reading`, one of `checks` runs, or
// `always` is set.
struct Component {
  std::string_view name;
  std::optional<Field> reading = {};
  std::vector<Check> checks = {};
  bool (*matches)(const Incident&) = nullptr;  // null: it shows no incident
  bool always = false;

  bool shows(const Incident& incident) const { return matches != nullptr && matches(incident); }
};

// Sorted by name. It includes those that gpuwitness has no counterpart for.
std::span<const Component> components();
// Null if gpud has none of that name.
const Component* find_component(std::string_view name);

}  // namespace gpuwitness::compat
