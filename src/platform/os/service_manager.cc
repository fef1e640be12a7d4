#include "platform/os/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "platform/os/fd.h"
#include "platform/os/files.h"

namespace gpuwitness::os {

void tell_service_manager(std::string_view state) {
  static const std::string kPath = environment("NOTIFY_SOCKET").value_or("");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (kPath.empty() || kPath.size() >= sizeof address.sun_path) return;
  kPath.copy(address.sun_path, kPath.size());
  if (kPath.starts_with('@')) address.sun_path[0] = '\0';
  const Fd socket(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ::sendto(socket.get(), state.data(), state.size(), MSG_DONTWAIT, reinterpret_cast<const sockaddr*>(&address),
           static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + kPath.size()));
}

}  // namespace gpuwitness::os
