// set-healthy and ack can select incidents by the names of gpud's components, which health does not know. They are
// resolved to incident ids here, before the command reaches health.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "model/facts.h"
#include "model/report.h"

namespace gpuwitness::compat {

// The body of POST /api/v1/set-healthy and /api/v1/ack. to_json_text() and from_json_text() are defined for it.
struct SetHealthyRequest {
  SetHealthy command;
  std::string component;           // names of kinds or of gpud's components, separated by commas; empty: any
  std::optional<Duration> length;  // of an acknowledgement
};

// The command, limited to the open incidents that `request.component` covers.
SetHealthy resolve_components(const SetHealthyRequest& request, const Report& report);

// Fails, with a suggestion, if a name in `list` is neither a kind nor a component.
Result<> check_component_names(std::string_view list);

// The line that gpud's own command prints on success, since scripts match it. Empty unless `list` has one of gpud's GPU
// components.
std::string gpud_confirmation(std::string_view list);

}  // namespace gpuwitness::compat
