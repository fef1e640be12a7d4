#include "sources/cloud/vendors.h"

#include <algorithm>
#include <set>

#include "base/json_codec.h"
#include "base/text.h"

namespace gpuwitness::cloud {
namespace {

struct Entry {
  Notice notice;
  std::vector<std::string> instances;
};
struct Parsed {
  std::vector<Entry> entries;
  std::string list;  // set if the payload is a complete list, so that a notice which is absent from it has ended
};

// The functions from here to parse() throw on a payload of an unexpected shape.

std::string text_at(const Json& json, const char* key) {
  const Json value = json.value(key, Json());
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : dump_json(value);
}

const Json& list_at(const Json& json, const char* key, bool null_is_empty = true) {
  const Json& list = json.at(key);
  if (!list.is_array() && !(list.is_null() && null_is_empty))
    throw std::invalid_argument(fmt::format("{} is no list", key));
  return list;
}

Entry make_entry(const Json& json, const char* id, std::vector<std::string> words, const std::string& when,
                 bool has_ended, std::vector<std::string> instances = {}) {
  if (text_at(json, id).empty()) throw std::invalid_argument(fmt::format("{} is missing", id));
  std::erase(words, "");
  std::erase(instances, "");
  return {{.id = text_at(json, id),
           .text = join(words, ": ") + (when.empty() ? "" : " (from " + when + ")"),
           .close = has_ended},
          std::move(instances)};
}

bool is_one_of(const std::string& word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, lower(word)) > 0;
}

// The instance's own list of scheduled events, or an event of AWS Health.
Parsed read_aws(const Json& json) {
  if (json.is_array()) {
    Parsed parsed{.list = "aws"};
    for (const Json& item : json) {
      parsed.entries.push_back(make_entry(item, "EventId", {text_at(item, "Code"), text_at(item, "Description")},
                                          text_at(item, "NotBefore"),
                                          is_one_of(text_at(item, "State"), {"completed", "canceled"})));
    }
    return parsed;
  }
  const Json& detail = json.at("detail");
  const std::string description = detail.value("/eventDescription/0/latestDescription"_json_pointer, std::string());
  return {{make_entry(detail, "eventArn", {text_at(detail, "eventTypeCode"), description}, text_at(detail, "startTime"),
                      text_at(detail, "statusCode") == "closed", json.value("resources", std::vector<std::string>()))}};
}

// GCP lists at most one event, and gives it no id. The id is made from its type and reasons.
Parsed read_gcp(const Json& json) {
  if (!json.is_object() || (!json.empty() && !json.contains("maintenance_status") && !json.contains("type")))
    throw std::invalid_argument("maintenance_status is missing");
  if (json.empty()) return {.list = "gcp"};
  const std::string what =
      fmt::format("{} maintenance, {}", text_at(json, "type"), text_at(json, "maintenance_status"));
  const std::string reasons = join(json.value("maintenance_reasons", std::vector<std::string>()), ", ");
  const std::string id = fmt::format("maintenance-{:08x}", stable_hash(text_at(json, "type") + reasons) >> 32);
  return {{make_entry({{"id", id}}, "id", {what, reasons}, text_at(json, "window_start_time"), false)}, "gcp"};
}

Parsed read_azure(const Json& json) {
  Parsed parsed{.list = "azure"};
  for (const Json& item : list_at(json, "Events", false)) {
    parsed.entries.push_back(make_entry(item, "EventId", {text_at(item, "EventType"), text_at(item, "Description")},
                                        text_at(item, "NotBefore"), false,
                                        item.value("Resources", std::vector<std::string>())));
  }
  return parsed;
}

Parsed read_alibaba(const Json& json) {
  const Json& item = json.at("content");
  return {{make_entry(item, "eventId", {text_at(item, "eventType")}, text_at(item, "notBefore"),
                      is_one_of(text_at(item, "eventStatus"), {"executed", "avoided", "canceled", "failed"}),
                      {text_at(item, "instanceId")})}};
}

// By default Tencent lists only today's tasks, so a task that is absent from the list may still be open.
Parsed read_tencent(const Json& json) {
  constexpr std::string_view kTypes[] = {"latent risk",     "running fault", "disk fault", "network fault",
                                         "running warning", "disk warning",  "maintenance"};
  const Json& answer = json.contains("Response") ? json.at("Response") : json;  // tccli prints only what is inside
  Parsed parsed;
  for (const Json& item : list_at(answer, "RepairTaskInfoSet")) {
    const auto type = parse_integer<size_t>(text_at(item, "TaskTypeId")).value_or(0) - 101;
    parsed.entries.push_back(
        make_entry(item, "TaskId",
                   {std::string(type < std::size(kTypes) ? kTypes[type] : "repair task"), text_at(item, "TaskDetail")},
                   text_at(item, "CreateTime"), is_one_of(text_at(item, "TaskStatus"), {"3", "5", "6"}),
                   {text_at(item, "InstanceId")}));
  }
  return parsed;
}

Parsed read_volcengine(const Json& json) {
  Parsed parsed;
  for (const Json& item : list_at(json.at("Result"), "SystemEvents")) {
    parsed.entries.push_back(
        make_entry(item, "Id", {text_at(item, "Type"), text_at(item, "Status")}, text_at(item, "OperatedStartAt"),
                   is_one_of(text_at(item, "Status"), {"succeeded", "canceled", "cancelled", "recovered"}),
                   {text_at(item, "ResourceId")}));
  }
  return parsed;
}

Parsed read_payload(Vendor vendor, const Json& json) {
  switch (vendor) {
    case Vendor::kAws:
      return read_aws(json);
    case Vendor::kGcp:
      return read_gcp(json);
    case Vendor::kAzure:
      return read_azure(json);
    case Vendor::kAlibaba:
      return read_alibaba(json);
    case Vendor::kTencent:
      return read_tencent(json);
    case Vendor::kVolcengine:
      return read_volcengine(json);
  }
  throw std::invalid_argument("unknown vendor");
}

Result<Parsed> parse(Vendor vendor, std::string_view payload) {
  // With alt=json, Google's service puts such a word in quotes.
  const std::string word = vendor == Vendor::kGcp && payload.size() < 100 ? replace_all(payload, "\"", "") : "";
  if (word == "NONE" || word.ends_with("_ON_HOST_MAINTENANCE"))
    return Parsed{{{{.id = "event", .text = word, .close = word == "NONE"}}}};
  const auto json = parse_json(payload);
  if (!json) return propagate(json);
  try {
    return read_payload(vendor, *json);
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
  for (Entry& entry : parsed->entries) {
    named.insert(entry.instances.begin(), entry.instances.end());
    const bool ours =
        std::ranges::count(entry.instances, lower(instance), [](const std::string& name) { return lower(name); }) > 0;
    if (!instance.empty() && !entry.instances.empty() && !ours) continue;
    entry.notice.id = fmt::format("{}/{}", name(vendor), entry.notice.id);
    entry.notice.list = parsed->list;
    entry.notice.from_vendor = true;
    notices.all.push_back(std::move(entry.notice));
  }
  if (instance.empty() && named.size() > 1) {
    return fail("it is about {} instances, such as {}; say which one this node is, with --instance", named.size(),
                sanitize(*named.begin(), 100));
  }
  return notices;
}

}  // namespace gpuwitness::cloud
