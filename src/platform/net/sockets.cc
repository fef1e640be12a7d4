#include "platform/net/sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <memory>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::net {
namespace {

// A socket's path may have only 107 bytes, so a longer one goes through a descriptor of its folder.
class UnixAddress {
 public:
  explicit UnixAddress(std::string path) {
    if (path.size() >= sizeof address_.sun_path) {
      folder_ = os::Fd(::open(os::parent_of(path).c_str(), O_PATH | O_CLOEXEC));
      path = fmt::format("/proc/self/fd/{}/{}", folder_.get(), os::base_name(path));
    }
    path.copy(address_.sun_path, sizeof address_.sun_path - 1);
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  os::Fd folder_;
};

void set_option(const os::Fd& socket, int level, int option, int value) {
  ::setsockopt(socket.get(), level, option, &value, sizeof value);
}

Result<os::Fd> listen_on(const std::string& host, Address& address, os::RetryWindow retry_window) {
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    return fail("cannot listen on {}: {}", sanitize(address.text()), gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, ::freeaddrinfo);
  // "localhost" has two addresses, and clients that try only one try IPv4.
  for (addrinfo* other = found; other != nullptr; other = other->ai_next) {
    if (other->ai_family == AF_INET && found->ai_family != AF_INET) found = other;
  }
  os::Fd socket(::socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (found->ai_family == AF_INET6) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  while (::bind(socket.get(), found->ai_addr, found->ai_addrlen) != 0) {
    if (errno != EADDRINUSE || !retry_window.wait()) return os::system_failure("listen on", address.text());
  }
  if (::listen(socket.get(), SOMAXCONN) != 0) return os::system_failure("listen on", address.text());
  sockaddr_in6 bound{};  // the port lies at the same place in both families
  socklen_t size = sizeof bound;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&bound), &size);
  address.port = ntohs(bound.sin6_port);
  return socket;
}

}  // namespace

std::string Address::text() const {
  return contains(host, ":") ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

std::optional<Address> parse_address(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto port = parse_integer<uint16_t>(text.substr(colon + 1));
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (!port || contains(host, "/") || (!bracketed && contains(host, ":"))) return std::nullopt;
  return Address{std::string(host), *port};
}

Result<os::Fd> listen_tcp(Address& address, os::RetryWindow retry_window) {
  if (!address.host.empty()) return listen_on(address.host, address, retry_window);
  auto both_families = listen_on("::", address, retry_window);
  return both_families ? std::move(both_families) : listen_on("0.0.0.0", address, retry_window);
}

Result<os::Fd> listen_unix(const std::string& path) {
  os::Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ::unlink(path.c_str());
  const mode_t mask = ::umask(0177);
  const bool bound = ::bind(socket.get(), UnixAddress(path).get(), sizeof(sockaddr_un)) == 0;
  ::umask(mask);
  if (!bound || ::listen(socket.get(), SOMAXCONN) != 0) return os::system_failure("listen on", path);
  return socket;
}

std::optional<bool> has_listener(const std::string& path) {
  const os::Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const UnixAddress address(path);
  if (::connect(socket.get(), address.get(), sizeof(sockaddr_un)) == 0 || errno == EAGAIN) return true;
  return errno == ECONNREFUSED || errno == ENOENT || errno == ENOTSOCK ? std::optional(false) : std::nullopt;
}

Result<os::Fd> connect_unix(const std::string& path, Duration timeout) {
  os::Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const timeval limit{.tv_sec = timeout / 1s, .tv_usec = timeout % 1s / 1us};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);  // it also limits connect()
  const UnixAddress address(path);
  if (::connect(socket.get(), address.get(), sizeof(sockaddr_un)) != 0) return os::system_failure("connect to", path);
  return socket;
}

}  // namespace gpuwitness::net
