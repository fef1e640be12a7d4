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

Json states_json(const Component& component, const Report& report) {
  Json list = Json::array();
  for (const GpudState& state : states_of(component, report)) {
    const bool from_log = state.name != component.name;
    Json& one = list.emplace_back(Json{{"time", from_log ? Json() : Json(whole_seconds(report.at))}});
    if (!from_log) one["component"] = component.name;
    one.update({{"name", state.name}, {"health", state.health}, {"reason", state.reason}});
    if (!state.error.empty()) one["error"] = state.error;
    if (!state.action.empty())
      one["suggested_actions"] = {{"description", ""}, {"repair_actions", Json::array({state.action})}};
  }
  return list;
}

// The kernel's events, and what observation opened. The newest first.
Json events_json(const Component& component, const outputs::View& view, Time after) {
  constexpr std::string_view kTypes[] = {"Info", "Warning", "Critical", "Fatal"};
  std::multimap<Time, Json, std::greater<>> events;
  const auto is_shown = [&](const Incident& one) { return one.opened > after && component.shows(one); };
  const auto add = [&](const Incident& one, EventClass event_class, const std::string& text) {
    if (!is_shown(one)) return;
    const auto gpu = std::ranges::find(view.report->gpus, one.pci, &GpuReport::pci);
    const std::string uuid = gpu == view.report->gpus.end() ? "" : gpu->uuid;
    const std::string_view kind = one.kind == Kind::kSlowdown ? "hw_slowdown" : name(one.kind);
    events.emplace(one.opened, Json{{"time", whole_seconds(one.opened)},
                                    {"name", fmt::format("{}{}", one.code ? "error_" : "", kind)},
                                    {"type", kTypes[static_cast<size_t>(event_class)]},
                                    {"message", (one.code ? code_reason(one.kind, *one.code, one.pci, uuid) : text) +
                                                    (one.drill ? " (DRILL)" : "")}});
  };
  for (const EventRecord& one : *view.events)
    add({.kind = one.kind, .code = one.code, .pci = one.pci, .drill = one.drill, .opened = one.at}, one.event_class,
        one.line);
  for (const auto* incidents : {view.closed.get(), &view.report->incidents}) {
    for (const Incident& one : *incidents) {
      if (!is_shown(one)) continue;
      // The list of events is short, and a storm must not push the fault out of it.
      const bool listed = std::ranges::any_of(
          *view.events, [&](const EventRecord& event) { return event.at == one.opened && event.kind == one.kind; });
      if (!listed)
        add(one, one.severity == Health::kUnhealthy ? EventClass::kFatal : EventClass::kWarning,
            one.summary + ": " + one.evidence);
    }
  }
  Json list = Json::array();
  for (auto& [at, event] : events) list.push_back(std::move(event));
  return list;
}

Json metrics_json(const Component& component, const outputs::View& view, Time from) {
  Json list = Json::array();
  for (const auto& sample : *view.samples) {
    for (const GpudSeries& series : sample->at < from ? std::span<const GpudSeries>() : gpud_series()) {
      for (const outputs::Numbers& gpu : sample->gpus) {
        const auto value = series.component == component.name ? series.value(gpu) : std::nullopt;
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
  for (const Component* one : components) {
    if (Json states = states_json(*one, report); !states.empty())
      list.push_back({{"component", one->name}, {"states", std::move(states)}});
  }
  return list;
}

net::HttpResponse serve_components(const net::HttpRequest& request, const outputs::View& view) {
  const auto selected = named_components(net::query_value(request.query, "components"));
  if (!selected) return selected.error();
  const auto window = read_window(request, view.report->at);
  if (!window) return gpud_refusal(400, window.error().message);
  if (request.path == "/v1/states") return gpud_answer(request, all_states(*selected, *view.report));
  Json list = Json::array();
  for (const Component* one : *selected) {
    Json entry = {{"component", one->name}};
    if (request.path == "/v1/metrics") {
      entry["metrics"] = metrics_json(*one, view, view.report->at - window->since);
      if (entry["metrics"].empty()) continue;
    } else {
      entry.update({{"startTime", whole_seconds(window->start)}, {"endTime", whole_seconds(window->end)}});
      if (request.path == "/v1/events") entry["events"] = events_json(*one, view, window->start);
    }
    if (request.path == "/v1/info") {
      entry["info"]["states"] = states_json(*one, *view.report);
      entry["info"]["events"] = events_json(*one, view, window->start);
      entry["info"]["metrics"] = metrics_json(*one, view, window->start - window->since);
    }
    list.push_back(request.path == "/v1/components" ? Json(one->name) : std::move(entry));
  }
  return gpud_answer(request, list);
}

Components tagged(std::string_view tag) {
  Components found;
  for (const Component& one : components()) {
    const bool of_gpus =
        one.name.starts_with("accelerator-") && (tag == "accelerator" || tag == "gpu" || tag == "nvidia");
    if (of_gpus || one.name == tag) found.push_back(&one);
  }
  return found;
}

net::HttpResponse serve_trigger(const net::HttpRequest& request, const Report& report) {
  const std::string tag = net::query_value(request.query, "tagName");
  if (request.path == kTriggerCheck) {
    const std::string name = net::query_value(request.query, "componentName");
    if (name.empty() && tag.empty()) return gpud_refusal(400, "component or tag name is required");
    const auto selected = name.empty() ? tagged(tag) : named_components(name);
    return selected ? gpud_answer(request, all_states(*selected, report)) : selected.error();
  }
  if (tag.empty()) return {400, kGpudJson, R"({"error":"tagName parameter is required"})"};
  Json names = Json::array();
  bool healthy = true;
  for (const Component* one : tagged(tag)) {
    const auto states = states_of(*one, report);
    if (!states.empty()) names.push_back(one->name);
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
