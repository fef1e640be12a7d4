#pragma once

#include "api/view.h"
#include "os/http.h"

namespace gpuwitness::api {

// The routes that only read. `stalled` says that the health thread has stopped publishing.
os::HttpResponse serve(const os::HttpRequest& request, const View& view, bool stalled);

// As a bearer token, as a password, or in the query: a Nightingale rule's callback has only its URL.
bool has_token(const os::HttpRequest& request, const std::string& token);

os::HttpResponse json_response(std::string json);
os::HttpResponse metrics_response(std::string text);
os::HttpResponse refusal(int status, std::string message);

}  // namespace gpuwitness::api
