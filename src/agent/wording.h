#pragma once

#include "api/view.h"
#include "os/http.h"

namespace gpuwitness::agent {

// The cards' words for the incidents, by id, so that the page says the same in either language.
os::HttpResponse serve_wording(const os::HttpRequest& request, const api::View& view);

}  // namespace gpuwitness::agent
