#include "outputs/compat/gpud/routes.h"

#include <algorithm>

#include "base/text.h"
#include "outputs/compat/gpud/series.h"
#include "outputs/compat/gpud/states.h"
#include "outputs/compat/gpud/wire.h"
#include "platform/net/url.h"

namespace gpuwitness::compat {
namespace {

using Components = std::vector<const Component*>;

constexpr std::string_view kTriggerCheck = "/v1/components/trigger-check";
constexpr std::string_view kTriggerTag = "/v1/components/trigger-tag";

struct Window {
  Time start{};
  Time end{};
  Duration since = 30min;
};

Result<Window> read_window(const net::HttpRequest& request, Time now) {
  Window window{now, now};
  for (const auto& [key, time] : {std::pair("startTime", &window.start), {"endTime", &window.end}}) {
    const std::string given = net::query_value(request.query, key);
    const auto seconds = parse_integer<uint32_t>(given);
    if (!given.empty() && !seconds) return fail("failed to parse time: {} takes Unix seconds", key);
    if (seconds) *time = Time(std::chrono::seconds(*seconds));
  }
  const std::string since = net::query_value(request.query, "since");
  if (!since.empty() && !parse_duration(since)) return fail("failed to parse duration: since takes one such as 1h30m");
  window.since = parse_duration(since).value_or(window.since);
  return window;
}

net::HttpResponse unknown_component(const Error& error) {
  return gpud_refusal(404, "component not found: " + error.message);
}

Json states_json(const Component& component, const Report& report) {
  Json list = Json::array();
  for (const GpudState& state : states_of(component, report)) {
    // gpud's Xid and SXid states have a name of their own, and neither time nor component.
    const bool from_log = state.name != component.name;
    Json& entry = list.emplace_back(Json{{"time", from_log ? Json() : Json(whole_seconds(report.at))}});
    if (!from_log) entry["component"] = component.name;
    entry.update({{"name", state.name}, {"health", state.health}, {"reason", state.reason}});
    if (!state.error.empty()) entry["error"] = state.error;
    if (!state.action.empty())
      entry["suggested_actions"] = {{"description", ""}, {"repair_actions", Json::array({state.action})}};
  }
  return list;
}

// `text` is the message of an incident without a code.
Json event_json(const Incident& incident, EventClass event_class, const std::string& text, const Report& report) {
  constexpr std::string_view kTypes[] = {"Info", "Warning", "Critical", "Fatal"};  // by EventClass
  const auto gpu = std::ranges::find(report.gpus, incident.pci, &GpuReport::pci);
  const std::string uuid = gpu == report.gpus.end() ? "" : gpu->uuid;
  const std::string_view kind = incident.kind == Kind::kSlowdown ? "hw_slowdown" : name(incident.kind);
  std::string message = incident.code ? code_reason(incident.kind, *incident.code, incident.pci, uuid) : text;
  if (incident.drill) message += " (DRILL)";
  return {{"time", whole_seconds(incident.opened)},
          {"name", fmt::format("{}{}", incident.code ? "error_" : "", kind)},
          {"type", kTypes[static_cast<size_t>(event_class)]},
          {"message", message}};
}

bool has_event_record(const Incident& incident, const outputs::View& view) {
  return std::ranges::any_of(*view.events, [&](const EventRecord& event) {
    return event.at == incident.opened && event.kind == incident.kind;
  });
}

// The newest first. Besides the kernel's events it has each incident without one: those that observation opened, and
// those whose event a storm has pushed out of the history.
Json events_json(const Component& component, const outputs::View& view, Time after) {
  std::multimap<Time, Json, std::greater<>> events;
  const auto is_shown = [&](const Incident& incident) { return incident.opened > after && component.shows(incident); };
  for (const EventRecord& event : *view.events) {
    const Incident as_incident{
        .kind = event.kind, .code = event.code, .pci = event.pci, .drill = event.drill, .opened = event.at};
    if (is_shown(as_incident))
      events.emplace(event.at, event_json(as_incident, event.event_class, event.line, *view.report));
  }
  for (const auto* incidents : {view.closed.get(), &view.report->incidents}) {
    for (const Incident& incident : *incidents) {
      if (!is_shown(incident) || has_event_record(incident, view)) continue;
      const EventClass event_class =
          incident.severity == Health::kUnhealthy ? EventClass::kFatal : EventClass::kWarning;
      events.emplace(incident.opened,
                     event_json(incident, event_class, incident.summary + ": " + incident.evidence, *view.report));
    }
  }
  Json list = Json::array();
  for (auto& [at, event] : events) list.push_back(std::move(event));
  return list;
}

Json metrics_json(const Component& component, const outputs::View& view, Time from) {
  Json list = Json::array();
  for (const auto& sample : *view.samples) {
    if (sample->at < from) continue;
    for (const GpudSeries& series : gpud_series()) {
      if (series.component != component.name) continue;
      for (const outputs::Numbers& gpu : sample->gpus) {
        const auto value = series.value(gpu);
        if (!value) continue;
        // The key says seconds, and gpud fills it with milliseconds.
        list.push_back({{"unix_seconds", sample->at.time_since_epoch().count()},
                        {"name", series.name},
                        {"labels", {{"uuid", gpu.uuid}}},
                        {"value", encode(Reading::Value(*value))}});
      }
    }
  }
  return list;
}

Json all_states(const Components& components, const Report& report) {
  Json list = Json::array();
  for (const Component* component : components) {
    if (Json states = states_json(*component, report); !states.empty())
      list.push_back({{"component", component->name}, {"states", std::move(states)}});
  }
  return list;
}

// A component's entry in the list that `path` answers with; null if it has none.
Json list_entry(std::string_view path, const Component& component, const outputs::View& view, const Window& window) {
  if (path == "/v1/components") return component.name;
  Json entry = {{"component", component.name}};
  if (path == "/v1/metrics") {
    entry["metrics"] = metrics_json(component, view, view.report->at - window.since);
    if (entry["metrics"].empty()) return {};
    return entry;
  }
  entry.update({{"startTime", whole_seconds(window.start)}, {"endTime", whole_seconds(window.end)}});
  if (path == "/v1/events") {
    entry["events"] = events_json(component, view, window.start);
  } else {
    entry["info"]["states"] = states_json(component, *view.report);
    entry["info"]["events"] = events_json(component, view, window.start);
    entry["info"]["metrics"] = metrics_json(component, view, window.start - window.since);
  }
  return entry;
}

net::HttpResponse serve_components(const net::HttpRequest& request, const outputs::View& view) {
  const auto selected = named_components(net::query_value(request.query, "components"));
  if (!selected) return unknown_component(selected.error());
  const auto window = read_window(request, view.report->at);
  if (!window) return gpud_refusal(400, window.error().message);
  if (request.path == "/v1/states") return gpud_answer(request, all_states(*selected, *view.report));
  Json list = Json::array();
  for (const Component* component : *selected) {
    if (Json entry = list_entry(request.path, *component, view, *window); !entry.is_null())
      list.push_back(std::move(entry));
  }
  return gpud_answer(request, list);
}

Components with_tag(std::string_view tag) {
  Components found;
  for (const Component& component : components()) {
    const bool of_gpus =
        component.name.starts_with("accelerator-") && (tag == "accelerator" || tag == "gpu" || tag == "nvidia");
    if (of_gpus || component.name == tag) found.push_back(&component);
  }
  return found;
}

net::HttpResponse serve_trigger(const net::HttpRequest& request, const Report& report) {
  const std::string tag = net::query_value(request.query, "tagName");
  if (request.path == kTriggerCheck) {
    const std::string name = net::query_value(request.query, "componentName");
    if (name.empty() && tag.empty()) return gpud_refusal(400, "component or tag name is required");
    const auto selected = name.empty() ? with_tag(tag) : named_components(name);
    return selected ? gpud_answer(request, all_states(*selected, report)) : unknown_component(selected.error());
  }
  if (tag.empty()) return {400, kGpudJson, R"({"error":"tagName parameter is required"})"};
  Json names = Json::array();
  bool healthy = true;
  for (const Component* component : with_tag(tag)) {
    const auto states = states_of(*component, report);
    if (!states.empty()) names.push_back(component->name);
    healthy = healthy && (states.empty() || states[0].health == "Healthy");
  }
  return gpud_answer(request, {{"components", names}, {"exit", healthy ? 0 : 1}, {"success", healthy}});
}

}  // namespace

bool is_trigger(const net::HttpRequest& request) {
  return request.method == "GET" && (request.path == kTriggerCheck || request.path == kTriggerTag) &&
         !request.query.empty();
}

std::optional<net::HttpResponse> serve_gpud(const net::HttpRequest& request, const outputs::View& view) {
  constexpr std::string_view kLists[] = {"/v1/components", "/v1/states", "/v1/events", "/v1/info", "/v1/metrics"};
  const std::string& path = request.path;
  if (path == "/machine-info") return machine_info(request, *view.report);
  if (path == "/v1/plugins" || path == "/admin/packages") return gpud_answer(request, Json::array());
  if (path == kTriggerCheck || path == kTriggerTag) return serve_trigger(request, *view.report);
  if (std::ranges::count(kLists, path) == 0) return std::nullopt;
  const std::string_view format = before(request.header("content-type"), ";");
  if (!format.empty() && format != "application/json" && format != "application/yaml")
    return gpud_refusal(400, "invalid content type");
  return serve_components(request, view);
}

}  // namespace gpuwitness::compat
