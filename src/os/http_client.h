#pragma once

#include "core/time.h"
#include "os/http.h"
#include "os/url.h"

namespace gpuwitness::os {

// One POST, blocking for up to `timeout` after the name is resolved. It verifies certificates against
// $SSL_CERT_FILE or the system's, honours the proxy variables, and follows no redirect. An error names the host at
// most. Thread-safe.
Result<HttpResponse> post(const Url& url, std::string_view content_type, const std::string& body, Duration timeout);

}  // namespace gpuwitness::os
