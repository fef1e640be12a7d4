// Opens TCP and Unix sockets. Any thread may call these functions, unless a comment says otherwise.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "platform/net/http.h"
#include "platform/os/fd.h"
#include "platform/os/retry_window.h"

namespace gpuwitness::net {

struct Address {
  std::string host;  // empty: every address
  uint16_t port = 0;

  std::string text() const;
  bool is_loopback() const { return host == "localhost" || host == "::1" || host.starts_with("127."); }
};

// HOST:PORT, [IPV6]:PORT or :PORT.
std::optional<Address> parse_address(std::string_view text);

// Port 0 picks a free port, which is written back to `address`. Blocks for up to `retry_window` if the port is in use.
Result<os::Fd> listen_tcp(Address& address, os::RetryWindow retry_window = os::RetryWindow());
// Replaces the socket file at `path` with one that only this user can open. Call it before starting a thread.
Result<os::Fd> listen_unix(const std::string& path);

// Blocks for up to `timeout` if the listener's queue is full.
Result<os::Fd> connect_unix(const std::string& path, Duration timeout);

// Whether a process listens at `path`. The socket file alone does not show that, as it outlives a killed process.
// Returns nothing if this user may not connect. It never blocks.
std::optional<bool> has_listener(const std::string& path);

}  // namespace gpuwitness::net
