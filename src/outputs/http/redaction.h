// Hides private details from readers on other machines. The packages and the chart listen on every address, so a node's
// tenants can reach the agent's port. These functions are pure.
#pragma once

#include <string>

#include "outputs/common/view.h"
#include "platform/net/http.h"

namespace gpuwitness::http {

// Whether the reader is on this machine, or has the agent's token. `token` is empty if the agent has none.
bool is_trusted(const net::HttpRequest& request, const std::string& token);

// The view for any other reader: health, incidents, remedies and readings, but no kernel lines, processes, mounts,
// paths, operators' notes or ids of the machine. Where `request` needs the history, copying it takes a few
// milliseconds.
outputs::View redacted(outputs::View view, const net::HttpRequest& request);

}  // namespace gpuwitness::http
