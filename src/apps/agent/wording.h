#pragma once

#include "outputs/common/view.h"
#include "platform/net/http.h"

namespace gpuwitness::agent {

// The notifications' words for the incidents, by id, so that the page says the same in either language, and what
// its commands need to find this agent. Under "KIND/CODE/PCI" it has the meaning and count of each recent application
// error.
net::HttpResponse serve_wording(const net::HttpRequest& request, const outputs::View& view,
                                const std::string& state_dir);

}  // namespace gpuwitness::agent
