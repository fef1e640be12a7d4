#include "outputs/compat/gpud/set_healthy.h"

#include <algorithm>

#include "base/json_text.h"
#include "base/text.h"
#include "outputs/compat/gpud/components.h"

namespace gpuwitness::compat {
namespace {

bool is_covered_by(const Incident& incident, std::string_view kind_or_component) {
  // In gpud this one only deletes events, so it must not accept a missing switch.
  if (kind_or_component == kSxidComponent) return incident.kind == Kind::kSxid;
  if (kind_or_component == name(incident.kind)) return true;
  const Component* component = find_component(kind_or_component);
  return component != nullptr && component->shows(incident);
}

}  // namespace

template <class F>
void fields(SetHealthyRequest& v, F& f) {
  f("gpu", v.command.gpu);
  f("incident", v.command.incident);
  f("component", v.component);
  f("all", v.command.all);
  f("note", v.command.note);
  f("by", v.command.by);
  f("length_ms", v.length);
}

SetHealthy resolve_components(const SetHealthyRequest& request, const Report& report) {
  SetHealthy command = request.command;
  if (request.component.empty()) return command;
  const std::vector<std::string_view> names = split(request.component, ",");
  std::vector<std::string>& ids = command.incident_ids.emplace();
  for (const Incident& incident : report.incidents) {
    const auto covers_it = [&](std::string_view word) { return is_covered_by(incident, word); };
    if (std::ranges::any_of(names, covers_it)) ids.push_back(incident.id);
  }
  return command;
}

Result<> check_component_names(std::string_view list) {
  if (list.empty()) return {};
  std::vector<std::string> known = all_names<Kind>();
  for (const Component& component : components()) known.emplace_back(component.name);
  for (const std::string_view word : split(list, ",")) {
    if (std::ranges::count(known, word) > 0) continue;
    return fail(ErrorCode::kInvalidArgument, "there is no component '{}'{} A GPU is given with --gpu.", sanitize(word),
                suggestion(word, known, "."));
  }
  return {};
}

std::string gpud_confirmation(std::string_view list) {
  return contains(list, "accelerator-") ? fmt::format("successfully set components to healthy: {}\n", list) : "";
}

}  // namespace gpuwitness::compat

namespace gpuwitness {
GPUWITNESS_JSON(compat::SetHealthyRequest);
}  // namespace gpuwitness
