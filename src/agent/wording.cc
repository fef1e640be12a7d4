#include "agent/wording.h"

#include <span>

#include "api/replies.h"
#include "core/json_codec.h"
#include "notify/phrases.h"
#include "os/url.h"

namespace gpuwitness::agent {

os::HttpResponse serve_wording(const os::HttpRequest& request, const api::View& view, const std::string& state_dir) {
  constexpr size_t kClosedShown = 100;
  const std::string asked = os::query_value(request.query, "language");
  const auto language = from_name<notify::Language>(asked.empty() ? "en" : asked);
  if (!language) return api::refusal(400, "language takes en or zh");
  Json all = Json::object();
  for (const Incident& one : view.report->incidents) {
    all[one.id] = {{"summary", meaning_of(one, *language)},
                   {"remedy", remedy_of(one, *language)},
                   {"closes_when", clearing_of(one, *language)},
                   {"state_dir", encode(state_dir)}};
  }
  for (const Incident& one : std::span(*view.closed).last(std::min(kClosedShown, view.closed->size()))) {
    all[one.id] = {{"summary", meaning_of(one, *language)},
                   {"closed_by", one.closed_by ? evidence_of(*one.closed_by, *language) : ""}};
  }
  return api::json_response(dump_json(all));
}

}  // namespace gpuwitness::agent
