// The program's HTTP client, for TCP, TLS and Unix sockets.
#pragma once

#include <vector>

#include "base/time.h"
#include "platform/net/http.h"
#include "platform/net/url.h"

namespace gpuwitness::net {

struct Outgoing {
  std::string method = "GET";
  Url url;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  std::string authorities;  // a file of the only certificates to trust; empty: $SSL_CERT_FILE or the system's
  bool may_use_proxy = true;
  std::string certificate;  // files with the client's certificate and its key; empty: it shows none
  std::string key;
};

// Sends one request, blocking for up to `timeout` after the name is resolved. It verifies certificates, honours the
// proxy variables, and follows no redirect. An error names the host, but never the rest of the URL. Thread-safe.
Result<HttpResponse> send(const Outgoing& outgoing, Duration timeout);

// Fails if the files that `outgoing` names for TLS cannot be used. It blocks on them.
Result<> check_tls_files(const Outgoing& outgoing);

// Sends the method, path and body of `request` to the Unix socket at `path`. It blocks for up to `timeout` to connect,
// and as long again for the answer. Thread-safe.
Result<HttpResponse> send_to_unix_socket(const std::string& path, const HttpRequest& request, Duration timeout);

inline Result<HttpResponse> post(const Url& url, std::string_view content_type, const std::string& body,
                                 Duration timeout) {
  return send({"POST", url, {{"Content-Type", std::string(content_type)}}, body}, timeout);
}

}  // namespace gpuwitness::net
