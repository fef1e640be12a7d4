#pragma once

#include "outputs/common/view.h"
#include "platform/net/http.h"

namespace gpuwitness::http {

// The routes that only read. `stalled` says that the health thread has stopped publishing.
net::HttpResponse serve(const net::HttpRequest& request, const outputs::View& view, bool stalled);

}  // namespace gpuwitness::http
