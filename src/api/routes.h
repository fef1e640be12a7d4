#pragma once

#include "api/view.h"
#include "os/http.h"

namespace gpuwitness::api {

// The routes that only read. `stalled` says that the health thread has stopped publishing.
os::HttpResponse serve(const os::HttpRequest& request, const View& view, bool stalled);

}  // namespace gpuwitness::api
