#pragma once

#include <memory>
#include <optional>

#include "base/result.h"
#include "platform/net/http.h"
#include "platform/net/sockets.h"
#include "platform/net/tls_identity.h"
#include "platform/os/fd.h"

namespace gpuwitness::net {

// A listening address as it can be typed on this machine.
inline std::string reachable(const Address& address) {
  return (address.host.empty() ? "localhost" : "") + address.text();
}

// Serves HTTP/1.1, with a thread for each socket. No client can hold it up: every step has a deadline, and
// when connections or memory run out, the oldest connection is closed. The destructor waits for running handlers.
class HttpServer {
 public:
  // Runs on any of the server's threads, so it must not block; it may keep `Respond` for later.
  // If it throws, the client gets status 500 and the cause is logged.
  using Handler = std::function<void(const HttpRequest&, Respond)>;
  // Picks the requests over TCP that may take long. They are handled in turn on one more thread, and delay no other.
  using IsCostly = bool (*)(const HttpRequest&);

  // Takes over listening sockets; `unix_socket` may be absent. With an identity, the TCP socket also speaks TLS.
  HttpServer(os::Fd tcp_socket, os::Fd unix_socket, Handler handler, size_t max_body_bytes = 65536,
             std::optional<TlsIdentity> identity = {}, IsCostly is_costly = nullptr);
  ~HttpServer();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace gpuwitness::net
