// What the servers of the agent, the gateway and the controller share. Thread-safe; nothing blocks.
#pragma once

#include "platform/net/http.h"

namespace gpuwitness::net {

// Whether the request carries `token` as a bearer token, as a Basic password, or in its query. The query is accepted
// because a Nightingale callback can be given nothing but a URL.
bool has_token(const HttpRequest& request, const std::string& token);

HttpResponse json_response(std::string json);
HttpResponse metrics_response(std::string text);
HttpResponse refusal(int status, std::string message);

}  // namespace gpuwitness::net
