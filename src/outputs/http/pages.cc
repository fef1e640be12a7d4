#include "outputs/http/pages.h"

#include "base/built_in.h"
#include "base/json_codec.h"
#include "base/text.h"
#include "platform/net/replies.h"
#include "platform/net/url.h"

namespace gpuwitness::http {
namespace {

// By language, and then by "GROUP.NAME".
std::string names_json() {
  Json all;
  for (const catalog::Language language : catalog::Language::all())
    all[std::string(language.name())] = language.names();
  return dump_json(all);
}

}  // namespace

std::optional<net::HttpResponse> serve_page(std::string_view path, std::string_view front) {
  constexpr std::pair<std::string_view, std::string_view> kTypes[] = {
      {".html", "text/html"}, {".js", "text/javascript"}, {".css", "text/css"}, {".svg", "image/svg+xml"}};
  if (path == "/page/names.json") return net::json_response(names_json());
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

Result<catalog::Language> language_of(const net::HttpRequest& request) {
  const std::string asked = net::query_value(request.query, "language");
  if (asked.empty()) return catalog::Language();
  if (const auto language = catalog::Language::find(asked)) return *language;
  return fail("language takes {}", join(catalog::Language::all_names(), " or "));
}

}  // namespace gpuwitness::http
