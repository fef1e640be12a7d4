// How gpud's routes read a request and write an answer. For .cc files only.
#pragma once

#include "api/compat/gpud_routes.h"
#include "catalog/components.h"
#include "core/json_codec.h"
#include "os/http.h"

namespace gpuwitness::api {

constexpr const char* kGpudJson = "application/json; charset=utf-8";

// In the format that the request's own Content-Type asks for.
os::HttpResponse gpud_answer(const os::HttpRequest& request, const Json& body);

// Those that `list` names, in its order; all of them if it is empty.
tl::expected<std::vector<const catalog::Component*>, os::HttpResponse> named_components(std::string_view list);

}  // namespace gpuwitness::api
