// The node's and the fleet's page. Their files are in page/, and they read only the JSON routes.
#pragma once

#include <optional>

#include "base/result.h"
#include "catalog/language.h"
#include "platform/net/http.h"

namespace gpuwitness::http {

// `front` is the file that "/" stands for. Nothing if the path is no file of a page.
std::optional<net::HttpResponse> serve_page(std::string_view path, std::string_view front);

// The language that a page asks for with "?language=". English if it names none.
Result<catalog::Language> language_of(const net::HttpRequest& request);

}  // namespace gpuwitness::http
