// gpud's HTTP interface. These functions are pure, so any thread may call them.
#pragma once

#include "model/facts.h"
#include "outputs/common/view.h"
#include "platform/net/http.h"

namespace gpuwitness::compat {

constexpr std::string_view kGpudSetHealthyRoute = "/v1/health-states/set-healthy";
constexpr std::string_view kGpudInjectRoute = "/inject-fault";

// The routes that only read; nothing for any other path.
std::optional<net::HttpResponse> serve_gpud(const net::HttpRequest& request, const outputs::View& view);
// Whether the request asks for the checks to run before it is answered.
bool is_trigger(const net::HttpRequest& request);
net::HttpResponse machine_info(const net::HttpRequest& request, const Report& report);

// The command that a request stands for, with the answer to send once the command is stored. The error is the refusal.
tl::expected<std::pair<SetHealthy, net::HttpResponse>, net::HttpResponse> read_gpud_set_healthy(
    const net::HttpRequest& request, const Report& report);
// The kernel line that a request asks to inject as a drill.
tl::expected<std::string, net::HttpResponse> read_gpud_fault(const net::HttpRequest& request, const Report& report);
net::HttpResponse fault_injected();
net::HttpResponse gpud_refusal(int status, const std::string& message);

}  // namespace gpuwitness::compat
