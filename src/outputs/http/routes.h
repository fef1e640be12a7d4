// The agent's HTTP routes that only read. Those that change something are in apps/agent/control.h.
#pragma once

#include "outputs/common/view.h"
#include "platform/net/http.h"

namespace gpuwitness::http {

// Answers from `view` alone, so it never blocks and any thread may call it. `stalled` says that the health thread has
// stopped publishing.
net::HttpResponse serve(const net::HttpRequest& request, const outputs::View& view, bool stalled);

}  // namespace gpuwitness::http
