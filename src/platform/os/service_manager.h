#pragma once

#include <string_view>

namespace gpuwitness::os {

constexpr std::string_view kAlive = "READY=1\nWATCHDOG=1";

// Sends systemd these lines, if it asked for them with $NOTIFY_SOCKET. It never blocks.
void tell_service_manager(std::string_view state);

}  // namespace gpuwitness::os
