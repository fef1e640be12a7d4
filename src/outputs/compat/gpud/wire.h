// How gpud's routes read a request and write an answer. Include it only from .cc files, as JSON is slow to compile.
#pragma once

#include "base/json_codec.h"
#include "outputs/compat/gpud/components.h"
#include "outputs/compat/gpud/routes.h"
#include "platform/net/http.h"

namespace gpuwitness::compat {

constexpr const char* kGpudJson = "application/json; charset=utf-8";

// In the format that the request's own Content-Type asks for.
net::HttpResponse gpud_answer(const net::HttpRequest& request, const Json& body);

// The components that `list` names, in its order; all of them if it is empty. The error is in gpud's words.
Result<std::vector<const Component*>> named_components(std::string_view list);

}  // namespace gpuwitness::compat
