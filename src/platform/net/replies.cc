#include "platform/net/replies.h"

#include "base/json.h"
#include "base/text.h"
#include "platform/net/crypto.h"
#include "platform/net/url.h"

namespace gpuwitness::net {

bool has_token(const HttpRequest& request, const std::string& token) {
  std::string_view header = request.header("authorization");
  if (consume(header, "Bearer ")) return same_secret(trim(header), token);
  if (consume(header, "Basic ")) return same_secret(after(from_base64(header), ":"), token);
  // A base64 token that was pasted into a URL has literal plus signs, which query_value() reads as spaces.
  const std::string with_plus_signs = percent_decoded(raw_query_value(request.query, "token"));
  return same_secret(with_plus_signs, token) || same_secret(query_value(request.query, "token"), token);
}

HttpResponse json_response(std::string json) { return {200, "application/json", std::move(json) + "\n"}; }

HttpResponse metrics_response(std::string text) {
  return {200, "text/plain; version=0.0.4; charset=utf-8", std::move(text)};
}

int http_status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return 422;
    case ErrorCode::kConflict:
      return 409;
    case ErrorCode::kForbidden:
      return 403;
    case ErrorCode::kUnavailable:
      return 503;
    default:  // kNotFound, and a refusal that names no cause
      return 404;
  }
}

HttpResponse refusal(int status, std::string message) {
  return {status, "application/json", to_json_text(ErrorReply{std::move(message)}) + "\n"};
}

}  // namespace gpuwitness::net
