// The requests and responses that the HTTP client and the server share.
#pragma once

#include <functional>
#include <map>
#include <string>

namespace gpuwitness::net {

struct HttpRequest {
  std::string method;
  std::string path;  // without the query
  std::string body;
  bool local = false;  // it came over the Unix socket
  bool from_loopback = false;
  std::string query;
  std::map<std::string, std::string, std::less<>> headers;  // by their names in lower case

  std::string_view header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
  }
};

struct HttpResponse {
  int status = 200;
  std::string content_type;
  std::string body;
  std::string retry_after;  // only as a client sees it
  std::string content_encoding;
};

// Sends the answer to a request. Any thread may call it while the server exists. Only the first call counts.
using Respond = std::function<void(HttpResponse)>;

}  // namespace gpuwitness::net
