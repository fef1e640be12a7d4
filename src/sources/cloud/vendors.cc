#include "sources/cloud/vendors.h"

#include <algorithm>
#include <set>

#include "base/json_codec.h"
#include "base/text.h"

namespace gpuwitness::cloud {
namespace {

// These throw on a payload of another shape.
struct Entry {
  Notice notice;
  std::vector<std::string> instances;
};
struct Parsed {
  std::vector<Entry> entries;
  std::string list;  // if it is all that there is of some list: that list's name
};

std::string text_at(const Json& json, const char* key) {
  const Json value = json.value(key, Json());
  return value.is_null() ? "" : value.is_string() ? value.get<std::string>() : dump_json(value);
}

const Json& list_at(const Json& json, const char* key, bool null_is_empty = true) {
  const Json& list = json.at(key);
  if (!list.is_array() && !(list.is_null() && null_is_empty))
    throw std::invalid_argument(fmt::format("{} is no list", key));
  return list;
}

Entry entry(const Json& json, const char* id, std::vector<std::string> words, const std::string& when, bool over,
            std::vector<std::string> instances = {}) {
  if (text_at(json, id).empty()) throw std::invalid_argument(fmt::format("{} is missing", id));
  std::erase(words, "");
  std::erase(instances, "");
  return {{.id = text_at(json, id),
           .text = join(words, ": ") + (when.empty() ? "" : " (from " + when + ")"),
           .close = over},
          std::move(instances)};
}

bool is_one_of(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, lower(word)) > 0;
}

// The instance's own list of scheduled events, or an event of AWS Health.
Parsed read_aws(const Json& json) {
  if (json.is_array()) {
    Parsed parsed{.list = "aws"};
    for (const Json& one : json) {
      parsed.entries.push_back(entry(one, "EventId", {text_at(one, "Code"), text_at(one, "Description")},
                                     text_at(one, "NotBefore"),
                                     is_one_of(text_at(one, "State"), {"completed", "canceled"})));
    }
    return parsed;
  }
  const Json& detail = json.at("detail");
  const std::string description = detail.value("/eventDescription/0/latestDescription"_json_pointer, std::string());
  return {{entry(detail, "eventArn", {text_at(detail, "eventTypeCode"), description}, text_at(detail, "startTime"),
                 text_at(detail, "statusCode") == "closed", json.value("resources", std::vector<std::string>()))}};
}

// It has at most one, without an id. Another type or cause is another warning.
Parsed read_gcp(const Json& json) {
  if (!json.is_object() || (!json.empty() && !json.contains("maintenance_status") && !json.contains("type")))
    throw std::invalid_argument("maintenance_status is missing");
  if (json.empty()) return {.list = "gcp"};
  const std::string what =
      fmt::format("{} maintenance, {}", text_at(json, "type"), text_at(json, "maintenance_status"));
  const std::string reasons = join(json.value("maintenance_reasons", std::vector<std::string>()), ", ");
  const std::string id = fmt::format("maintenance-{:08x}", stable_hash(text_at(json, "type") + reasons) >> 32);
  return {{entry({{"id", id}}, "id", {what, reasons}, text_at(json, "window_start_time"), false)}, "gcp"};
}

Parsed read_azure(const Json& json) {
  Parsed parsed{.list = "azure"};
  for (const Json& one : list_at(json, "Events", false)) {
    parsed.entries.push_back(entry(one, "EventId", {text_at(one, "EventType"), text_at(one, "Description")},
                                   text_at(one, "NotBefore"), false,
                                   one.value("Resources", std::vector<std::string>())));
  }
  return parsed;
}

Parsed read_alibaba(const Json& json) {
  const Json& one = json.at("content");
  return {{entry(one, "eventId", {text_at(one, "eventType")}, text_at(one, "notBefore"),
                 is_one_of(text_at(one, "eventStatus"), {"executed", "avoided", "canceled", "failed"}),
                 {text_at(one, "instanceId")})}};
}

// Its list holds only today's tasks unless asked otherwise, so one that is not in it has not ended.
Parsed read_tencent(const Json& json) {
  constexpr std::string_view kTypes[] = {"latent risk",     "running fault", "disk fault", "network fault",
                                         "running warning", "disk warning",  "maintenance"};
  Parsed parsed;
  for (const Json& one : list_at(json.at("Response"), "RepairTaskInfoSet")) {
    const auto type = parse_integer<size_t>(text_at(one, "TaskTypeId")).value_or(0) - 101;
    parsed.entries.push_back(
        entry(one, "TaskId",
              {std::string(type < std::size(kTypes) ? kTypes[type] : "repair task"), text_at(one, "TaskDetail")},
              text_at(one, "CreateTime"), is_one_of(text_at(one, "TaskStatus"), {"3", "5", "6"}),
              {text_at(one, "InstanceId")}));
  }
  return parsed;
}

Parsed read_volcengine(const Json& json) {
  Parsed parsed;
  for (const Json& one : list_at(json.at("Result"), "SystemEvents")) {
    parsed.entries.push_back(
        entry(one, "Id", {text_at(one, "Type"), text_at(one, "Status")}, text_at(one, "OperatedStartAt"),
              is_one_of(text_at(one, "Status"), {"succeeded", "canceled", "cancelled", "recovered"}),
              {text_at(one, "ResourceId")}));
  }
  return parsed;
}

Result<Parsed> parse(Vendor vendor, std::string_view payload) {
  if (vendor == Vendor::kGcp && (payload == "NONE" || payload.ends_with("_ON_HOST_MAINTENANCE"))) {
    return Parsed{{{{.id = "event", .text = std::string(payload), .close = payload == "NONE"}}}};
  }
  constexpr Parsed (*kReaders[])(const Json&) = {read_aws,     read_gcp,     read_azure,
                                                 read_alibaba, read_tencent, read_volcengine};
  const auto json = parse_json(payload);
  if (!json) return propagate(json);
  try {
    return kReaders[static_cast<size_t>(vendor)](*json);
  } catch (const std::exception& error) {
    return fail("{}", to_string(error));
  }
}

}  // namespace

Result<Notices> read_notices(Vendor vendor, std::string_view payload, const std::string& instance) {
  auto parsed = parse(vendor, trim(payload));
  if (!parsed)
    return fail("this is no notice of {}: {}; docs/notices.md lists what is read", name(vendor),
                parsed.error().message);
  Notices notices{.whole_list = parsed->list};
  std::set<std::string> named;
  for (Entry& one : parsed->entries) {
    named.insert(one.instances.begin(), one.instances.end());
    const bool ours =
        std::ranges::count(one.instances, lower(instance), [](const std::string& name) { return lower(name); }) > 0;
    if (!instance.empty() && !one.instances.empty() && !ours) continue;
    one.notice.id = fmt::format("{}/{}", name(vendor), one.notice.id);
    one.notice.list = parsed->list;
    one.notice.from_vendor = true;
    notices.all.push_back(std::move(one.notice));
  }
  if (instance.empty() && named.size() > 1) {
    return fail("it is about {} instances, such as {}; say which one this node is, with --instance", named.size(),
                sanitize(*named.begin(), 100));
  }
  return notices;
}

}  // namespace gpuwitness::cloud
