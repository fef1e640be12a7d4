#pragma once

#include <functional>
#include <string>

namespace gpuwitness::os {

struct HttpRequest {
  std::string method;
  std::string path;  // without the query
  std::string body;
  bool local = false;  // it came over the Unix socket
};

struct HttpResponse {
  int status = 200;
  std::string content_type;
  std::string body;
};

// May be called from any thread, once, while the server exists.
using Respond = std::function<void(HttpResponse)>;

}  // namespace gpuwitness::os
