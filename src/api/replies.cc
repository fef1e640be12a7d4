#include "api/replies.h"

#include "core/json.h"
#include "core/text.h"
#include "os/crypto.h"
#include "os/url.h"

namespace gpuwitness::api {

bool has_token(const os::HttpRequest& request, const std::string& token) {
  std::string_view header = request.header("authorization");
  if (consume(header, "Bearer ")) return os::same_secret(trim(header), token);
  if (consume(header, "Basic ")) return os::same_secret(after(os::from_base64(header), ":"), token);
  return os::same_secret(os::query_value(request.query, "token"), token);
}

os::HttpResponse json_response(std::string json) { return {200, "application/json", std::move(json) + "\n"}; }

os::HttpResponse metrics_response(std::string text) {
  return {200, "text/plain; version=0.0.4; charset=utf-8", std::move(text)};
}

os::HttpResponse refusal(int status, std::string message) {
  return {status, "application/json", to_json_text(ErrorReply{std::move(message)}) + "\n"};
}

}  // namespace gpuwitness::api
