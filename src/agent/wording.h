#pragma once

#include "api/view.h"
#include "os/http.h"

namespace gpuwitness::agent {

// The cards' words for the incidents, by id, so that the page says the same in either language, and what
// its commands need to find this agent.
os::HttpResponse serve_wording(const os::HttpRequest& request, const api::View& view, const std::string& state_dir);

}  // namespace gpuwitness::agent
