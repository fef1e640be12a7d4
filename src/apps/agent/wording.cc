#include "apps/agent/wording.h"

#include <span>

#include "base/json_codec.h"
#include "catalog/wording.h"
#include "outputs/http/pages.h"
#include "platform/net/replies.h"

namespace gpuwitness::agent {

net::HttpResponse serve_wording(const net::HttpRequest& request, const outputs::View& view,
                                const std::string& state_dir) {
  constexpr size_t kClosedShown = 100;
  const auto language = http::language_of(request);
  if (!language) return net::refusal(400, language.error().message);
  Json all = Json::object();
  for (const Incident& incident : view.report->incidents) {
    const catalog::Wording wording = catalog::word(incident, *language);
    all[incident.id] = {{"summary", wording.summary},
                        {"remedy", wording.remedy},
                        {"first_step", catalog::first_step(incident, *language)},
                        {"closes_when", wording.clears_when},
                        {"state_dir", encode(state_dir)}};
  }
  for (const Incident& incident : std::span(*view.closed).last(std::min(kClosedShown, view.closed->size()))) {
    all[incident.id] = {
        {"summary", catalog::word(incident, *language).summary},
        {"closed_by", incident.closed_by ? catalog::describe_closing(*incident.closed_by, *language) : ""}};
  }
  for (const EventRecord& event : *view.events) {
    if (event.event_class != EventClass::kApplication) continue;
    const auto count = view.report->event_counts.find({event.kind, event.code, event.pci});
    const std::string key =
        fmt::format("{}/{}/{}", name(event.kind), event.code.value_or(0), event.pci ? event.pci->text() : "");
    all[key] = {{"summary", catalog::word({.kind = event.kind, .code = event.code}, *language).summary},
                {"count", count == view.report->event_counts.end() ? 1 : count->second}};
  }
  return net::json_response(dump_json(all));
}

}  // namespace gpuwitness::agent
