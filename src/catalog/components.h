// gpud's components, and which of our incidents each one shows.
#pragma once

#include <span>

#include "model/incident.h"

namespace gpuwitness::catalog {

constexpr std::string_view kXidComponent = "accelerator-nvidia-error-xid";
constexpr std::string_view kSxidComponent = "accelerator-nvidia-error-sxid";

struct Component {
  std::string_view name;
  // It is left out where none of these applies: a reading that some GPU has, or checks of the host.
  std::optional<Field> reading = {};
  std::vector<Check> checks = {};
  bool (*shows)(const Incident&) = nullptr;
  bool always = false;
};

// By name, with those that gpuwitness has no counterpart for.
std::span<const Component> components();
const Component* find_component(std::string_view name);

// Whether a kind or a component in the comma-separated `list` covers the incident.
bool is_selected(const Incident& incident, std::string_view list);

}  // namespace gpuwitness::catalog
