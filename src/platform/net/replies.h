// What the servers of the agent, the gateway and the controller share.
#pragma once

#include "platform/net/http.h"

namespace gpuwitness::net {

// As a bearer token, as a password, or in the query: a Nightingale rule's callback has only its URL.
bool has_token(const HttpRequest& request, const std::string& token);

HttpResponse json_response(std::string json);
HttpResponse metrics_response(std::string text);
HttpResponse refusal(int status, std::string message);

}  // namespace gpuwitness::net
