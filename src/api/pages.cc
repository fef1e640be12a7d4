#include "api/pages.h"

#include "core/built_in.h"
#include "core/json_codec.h"
#include "core/text.h"

namespace gpuwitness::api {

std::optional<os::HttpResponse> serve_page(std::string_view path, std::string_view front) {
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
      return os::HttpResponse{200, std::string(type) + "; charset=utf-8", std::string(file)};
  }
  return std::nullopt;
}

// One sample at a time, as the whole tree would take a megabyte.
std::string samples_json(const Samples& samples) {
  std::vector<std::string> texts;
  for (const auto& sample : samples) {
    Json gpus = Json::object();
    for (const Numbers& gpu : sample->gpus) {
      for (const Field field : {Field::kPower, Field::kTemperature, Field::kSmClock})
        gpus[gpu.pci.text()][std::string(name(field))] = encode(gpu[field]);
    }
    texts.push_back(dump_json({{"at", encode(sample->at)}, {"gpus", std::move(gpus)}}));
  }
  return R"({"samples":[)" + join(texts, ",") + "]}";
}

}  // namespace gpuwitness::api
