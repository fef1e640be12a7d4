#pragma once

#include <functional>
#include <string>

namespace gpuwitness::os {

struct HttpRequest {
  std::string method;
  std::string path;  // without the query
  std::string body;
  bool local = false;  // it came over the Unix socket
  std::string query;
  std::string authorization;
};

struct HttpResponse {
  int status = 200;
  std::string content_type;
  std::string body;
  std::string retry_after;  // only as a client sees it
};

// May be called from any thread, once, while the server exists.
using Respond = std::function<void(HttpResponse)>;

}  // namespace gpuwitness::os
