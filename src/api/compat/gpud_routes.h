// gpud's HTTP interface.
#pragma once

#include "api/view.h"
#include "core/facts.h"
#include "os/http.h"

namespace gpuwitness::api {

constexpr std::string_view kGpudSetHealthyRoute = "/v1/health-states/set-healthy";
constexpr std::string_view kGpudInjectRoute = "/inject-fault";

// The routes that only read; nothing for any other path.
std::optional<os::HttpResponse> serve_gpud(const os::HttpRequest& request, const View& view);
// Whether it asks for the checks to run before it is answered.
bool is_trigger(const os::HttpRequest& request);
os::HttpResponse machine_info(const os::HttpRequest& request, const Report& report);

// The command that a request stands for, and the answer once that is on disk; or its refusal.
tl::expected<std::pair<SetHealthy, os::HttpResponse>, os::HttpResponse> read_gpud_set_healthy(
    const os::HttpRequest& request);
// The kernel line that a request wants to have rehearsed.
tl::expected<std::string, os::HttpResponse> read_gpud_fault(const os::HttpRequest& request, const Report& report);
os::HttpResponse fault_injected();
os::HttpResponse gpud_refusal(int status, const std::string& message);

}  // namespace gpuwitness::api
