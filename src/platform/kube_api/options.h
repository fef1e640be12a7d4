#pragma once

#include <string>

#include "platform/net/url.h"

namespace gpuwitness::kube_api {

// Where the API server is, and how to authenticate to it.
struct ApiOptions {
  net::Url server;
  std::string credentials;  // a folder with the files token and ca.crt
};

}  // namespace gpuwitness::kube_api
