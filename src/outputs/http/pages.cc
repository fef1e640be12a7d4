#include "outputs/http/pages.h"

#include "base/built_in.h"
#include "base/text.h"

namespace gpuwitness::http {

std::optional<net::HttpResponse> serve_page(std::string_view path, std::string_view front) {
  constexpr std::pair<std::string_view, std::string_view> kTypes[] = {
      {".html", "text/html"}, {".js", "text/javascript"}, {".css", "text/css"}, {".svg", "image/svg+xml"}};
  if (path == "/") {
    path = front;
  } else if (!consume(path, "/page/") || path.ends_with(".html")) {
    return std::nullopt;
  }
  const std::string_view file = page_file(path);
  for (const auto& [ending, type] : kTypes) {
    if (!file.empty() && path.ends_with(ending))
      return net::HttpResponse{200, std::string(type) + "; charset=utf-8", std::string(file)};
  }
  return std::nullopt;
}

}  // namespace gpuwitness::http
