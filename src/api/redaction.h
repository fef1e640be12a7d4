// The packages and the chart listen on every address, and a node's tenants can reach that port.
#pragma once

#include <string>

#include "api/view.h"
#include "os/http.h"

namespace gpuwitness::api {

// Whether the reader is on this machine, or has the agent's token. `token` is empty if the agent has none.
bool is_trusted(const os::HttpRequest& request, const std::string& token);

// The view for any other reader: health, incidents, remedies and readings, but no kernel lines, processes, mounts,
// paths, operators' notes or ids of the machine. Where `request` needs the history, copying it takes a few
// milliseconds.
View redacted(View view, const os::HttpRequest& request);

}  // namespace gpuwitness::api
