#include "outputs/compat/gpud/wire.h"

#include "base/text.h"
#include "platform/archive/gzip.h"

namespace gpuwitness::compat {
namespace {

// Block style. A scalar is written as JSON, which YAML reads alike, so no text can change the structure.
void write_yaml(const Json& json, const std::string& indent, std::string& out) {
  bool first = true;
  for (const auto& [key, value] : json.items()) {
    if (!first) out += indent;  // the caller has indented the first line
    first = false;
    out += json.is_array() ? "-" : key + ":";
    if (!value.is_structured() || value.empty()) {
      out += " " + dump_json(value) + "\n";
      continue;
    }
    out += json.is_array() ? " " : "\n" + indent + "  ";
    write_yaml(value, indent + "  ", out);
  }
}

}  // namespace

net::HttpResponse gpud_refusal(int status, const std::string& message) {
  return {status, kGpudJson, dump_json({{"code", Json::object()}, {"message", message}})};
}

net::HttpResponse gpud_answer(const net::HttpRequest& request, const Json& body) {
  net::HttpResponse response{200, kGpudJson};
  if (request.header("content-type") == "application/yaml") {
    response.content_type = "text/plain; charset=utf-8";
    if (body.empty()) response.body = dump_json(body) + "\n";
    write_yaml(body, "", response.body);
  } else {
    response.body =
        body.dump(request.header("json-indent") == "true" ? 4 : -1, ' ', false, Json::error_handler_t::replace);
  }
  // gpud's client unpacks whatever it gets, once it has asked for gzip.
  if (contains(request.header("accept-encoding"), "gzip")) {
    response.body = archive::gzip(response.body);
    response.content_encoding = "gzip";
  }
  return response;
}

Result<std::vector<const Component*>> named_components(std::string_view list) {
  std::vector<const Component*> named;
  if (list.empty()) {
    for (const Component& component : components()) named.push_back(&component);
    return named;
  }
  for (const std::string_view word : split(list, ",")) {
    const Component* component = find_component(word);
    if (component == nullptr)
      return fail(ErrorCode::kNotFound, "component {} not found (not found)", sanitize(word, 100));
    if (std::ranges::count(named, component) == 0) named.push_back(component);
  }
  return named;
}

}  // namespace gpuwitness::compat
