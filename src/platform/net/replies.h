// What the servers of the agent, the gateway and the controller share. Thread-safe; nothing blocks.
#pragma once

#include "base/result.h"
#include "platform/net/http.h"

namespace gpuwitness::net {

// Whether the request carries `token` as a bearer token, as a Basic password, or in its query. The query is accepted
// because a Nightingale callback can be given nothing but a URL.
bool has_token(const HttpRequest& request, const std::string& token);

HttpResponse json_response(std::string json);
HttpResponse metrics_response(std::string text);
// The status for a request that was understood and refused. 400 is kept for one that cannot be parsed.
int http_status_of(ErrorCode code);
HttpResponse refusal(int status, std::string message);

}  // namespace gpuwitness::net
