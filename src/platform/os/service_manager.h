#pragma once

#include <string_view>

namespace gpuwitness::os {

// Says that the service has started, and resets its watchdog.
constexpr std::string_view kAlive = "READY=1\nWATCHDOG=1";

// Sends systemd these lines, if it asked for them with $NOTIFY_SOCKET. It never blocks. Thread-safe.
void tell_service_manager(std::string_view state);

}  // namespace gpuwitness::os
