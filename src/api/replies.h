// What the servers of the agent, the gateway and the controller share.
#pragma once

#include "os/http.h"

namespace gpuwitness::api {

// As a bearer token, as a password, or in the query: a Nightingale rule's callback has only its URL.
bool has_token(const os::HttpRequest& request, const std::string& token);

os::HttpResponse json_response(std::string json);
os::HttpResponse metrics_response(std::string text);
os::HttpResponse refusal(int status, std::string message);

}  // namespace gpuwitness::api
