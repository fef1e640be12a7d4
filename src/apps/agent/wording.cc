#include "apps/agent/wording.h"

#include <span>

#include "alerting/phrases.h"
#include "base/json_codec.h"
#include "platform/net/replies.h"
#include "platform/net/url.h"

namespace gpuwitness::agent {

net::HttpResponse serve_wording(const net::HttpRequest& request, const outputs::View& view,
                                const std::string& state_dir) {
  constexpr size_t kClosedShown = 100;
  const std::string asked = net::query_value(request.query, "language");
  const auto language = from_name<alerting::Language>(asked.empty() ? "en" : asked);
  if (!language) return net::refusal(400, "language takes en or zh");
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
  return net::json_response(dump_json(all));
}

}  // namespace gpuwitness::agent
