#include "catalog/policy.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/reason.h"

namespace gpuwitness::catalog {
namespace {

constexpr size_t kMaxRepeats = 10000;
constexpr size_t kMaxWindows = 1024;
constexpr std::string_view kExample = "as in\n    xid:\n      63: {class: fatal, action: reset_gpu}";

template <class Enum>
Result<> read_word(const Document& item, std::optional<Enum>& out) {
  out = from_name<Enum>(lower(item.text));
  if (out) return {};
  return fail("line {}: {} cannot be '{}'{} It takes {}", item.line, item.key, sanitize(item.text),
              suggestion(item.text, all_names<Enum>(), "."), join(all_names<Enum>(), ", "));
}

Result<> read_setting(const Document& item, Override& out) {
  const std::string key = lower(item.key);
  if (key == "class") return read_word(item, out.event_class);
  if (key == "action") return read_word(item, out.action);
  if (key == "repeats") {
    out.repeats = parse_integer<size_t>(item.text).value_or(0);
    if (out.repeats >= 1 && out.repeats <= kMaxRepeats) return {};
    return fail("line {}: repeats cannot be '{}'; it takes a number from 1 to {}", item.line, sanitize(item.text),
                kMaxRepeats);
  }
  if (key == "within") {
    out.within = parse_duration(lower(item.text)).value_or(0ms);
    if (out.within > 0ms) return {};
    return fail("line {}: within cannot be '{}'; it takes a duration such as 10m", item.line, sanitize(item.text));
  }
  return fail(
      "line {}: unknown key '{}'{}", item.line, sanitize(item.key),
      suggestion(item.key, {"class", "action", "repeats", "within"}, "; it takes class, action, repeats and within"));
}

Result<Override> read_override(const Document& code) {
  if (code.shape != Document::Shape::kMap || code.items.empty()) {
    return fail("line {}: {} needs settings, such as {{class: fatal, action: reboot}}", code.line, code.key);
  }
  Override out;
  for (const Document& item : code.items) {
    if (const auto read = read_setting(item, out); !read) return propagate(read);
  }
  if ((out.repeats > 1) != (out.within > 0ms)) {
    return fail("line {}: repeats and within go together, as in {{repeats: 5, within: 10m}}", code.line);
  }
  return out;
}

Result<> read_wear_setting(const Document& item, WearLimit& limit) {
  const std::string key = lower(item.key);
  if (key == "count") {
    limit.count = parse_integer<uint32_t>(item.text).value_or(0);
    if (limit.count > 0) return {};
    return fail("line {}: count cannot be '{}'; it takes a whole number above zero", item.line, sanitize(item.text));
  }
  if (key == "within") {
    Override window;
    return read_setting(item, window).map([&] { limit.within = window.within; });
  }
  return fail("line {}: unknown key '{}'{}", item.line, sanitize(item.key),
              suggestion(item.key, {"count", "within"}, "; it takes count and within"));
}

Result<> read_wear_sign(const Document& sign, Policy& policy) {
  std::optional<Wear> which;
  if (const auto read = read_word({.line = sign.line, .key = "a sign of wear", .text = sign.key}, which); !read)
    return read;
  WearLimit& limit = policy.wear[static_cast<size_t>(*which)];
  if (sign.shape == Document::Shape::kText && (lower(sign.text) == "off" || lower(sign.text) == "false")) {
    limit.count = 0;
    return {};
  }
  if (sign.shape != Document::Shape::kMap)
    return fail("line {}: {} takes off, or settings such as {{count: 5, within: 24h}}", sign.line, name(*which));
  for (const Document& item : sign.items) {
    if (const auto read = read_wear_setting(item, limit); !read) return read;
  }
  return {};
}

Result<> read_wear(const Document& section, Policy& policy) {
  if (!section.is_map_or_empty()) return fail("line {}: signs go under 'wear', as in failures: off", section.line);
  for (const Document& item : section.items) {
    const bool is_about_kind = lower(item.key) == "class" || lower(item.key) == "action";
    const auto read = is_about_kind ? read_setting(item, policy.by_name["wear"]) : read_wear_sign(item, policy);
    if (!read) return read;
  }
  return {};
}

Result<> read_codes(const Document& section, Kind kind, Policy& policy) {
  if (!section.is_map_or_empty()) return fail("line {}: codes go under '{}', {}", section.line, name(kind), kExample);
  for (const Document& item : section.items) {
    const auto code = parse_integer<int>(item.key);
    if (!code || *code < 0) return fail("line {}: '{}' is not a code, such as 63", item.line, sanitize(item.key));
    const auto site = read_override(item);
    if (!site) return propagate(site);
    if (policy.overrides.contains({kind, *code}))
      return fail("line {}: code {} is given twice; keep one", item.line, *code);
    policy.overrides[{kind, *code}] = *site;
  }
  return {};
}

Result<> read_named(const Document& section, const std::string& word, Policy& policy) {
  const auto site = read_override(section);
  if (!site) return propagate(site);
  const auto kind = from_name<Kind>(word);
  const bool has_lines = kind ? info_of(*kind).origin == Origin::kKernelLog : from_name<Symptom>(word).has_value();
  if (site->repeats > 1 && !has_lines)
    return fail("line {}: repeats counts kernel lines, and {} has none; leave it out", section.line, word);
  if (kind == Kind::kInherited)
    return fail("line {}: inherited keeps the class of the fault behind it; name that one", section.line);
  if (word.starts_with("notice") && site->event_class && *site->event_class < EventClass::kWarning)
    return fail("line {}: a notice is a warning or fatal; to have none, send none", section.line);
  policy.by_name[word] = *site;
  return {};
}

Result<> read_section(const Document& section, Policy& policy) {
  if (lower(section.key) == "thresholds") return policy.thresholds.read(section);
  const auto kind = from_name<Kind>(lower(section.key));
  if (kind == Kind::kWear) return read_wear(section, policy);
  if (kind && has_code(*kind)) return read_codes(section, *kind, policy);
  if (kind || Reason::find(lower(section.key))) return read_named(section, lower(section.key), policy);
  std::vector<std::string> keys = all_names<Kind>();
  keys.emplace_back("thresholds");
  return fail("line {}: unknown key '{}'{} It takes a kind or a reason. Codes go under their kind, {}", section.line,
              sanitize(section.key), suggestion(section.key, keys, "."), kExample);
}

const Override* override_for(const KernelEvent& event, const Policy& policy) {
  // No policy turns good news, or a remark, into a fault.
  if (event.recovery_to == kRecoveryNone) return nullptr;
  if (!event.code) {
    const bool is_fault = classify(event).event_class >= EventClass::kWarning || event.kind == Kind::kOom;
    return is_fault && !policy.by_name.empty() ? find_override(event.kind, reason_of(event).name(), policy) : nullptr;
  }
  const auto found = policy.overrides.find({event.kind, *event.code});
  return found == policy.overrides.end() ? nullptr : &found->second;
}

Judgement overridden(Judgement listed, const Override& site) {
  // A threshold without a class is there to make the code count.
  const EventClass usual = site.repeats > 1 ? std::max(listed.event_class, EventClass::kWarning) : listed.event_class;
  Judgement out{site.event_class.value_or(usual), listed.action};
  if (out.event_class == EventClass::kFatal) out.action = std::max(out.action, Action::kResetGpu);
  if (out.event_class < EventClass::kWarning) out.action = std::min(out.action, Action::kCheckApplication);
  out.action = site.action.value_or(out.action);
  return out;
}

bool threshold_met(const KernelEvent& event, const Override& site, RepeatWindows& windows) {
  const EventKey key{event.kind, event.code, event.pci};
  if (windows.size() >= kMaxWindows && !windows.contains(key)) return true;
  auto& times = windows[key];
  times.insert(times.end(), std::min<size_t>(event.times, site.repeats), event.at.uptime);
  while (times.size() > site.repeats || std::chrono::abs(event.at.uptime - times.front()) > site.within) {
    times.pop_front();
  }
  return times.size() == site.repeats;
}

}  // namespace

Result<Policy> read_policy(const Document& document) {
  if (!document.is_map_or_empty()) return fail("a policy lists codes under 'xid' and 'sxid', {}", kExample);
  Policy policy;
  for (const Document& section : document.items) {
    if (const auto read = read_section(section, policy); !read) return propagate(read);
  }
  return policy;
}

const Override* find_override(Kind kind, std::string_view reason, const Policy& policy) {
  auto found = policy.by_name.find(reason);
  if (found == policy.by_name.end()) found = policy.by_name.find(name(kind));
  return found == policy.by_name.end() ? nullptr : &found->second;
}

Judgement judge_in_full(const KernelEvent& event, const Policy& policy) {
  const Override* site = override_for(event, policy);
  return site == nullptr ? classify(event) : overridden(classify(event), *site);
}

Judgement judge(const KernelEvent& event, const Policy& policy, RepeatWindows& windows) {
  const Judgement listed = classify(event);
  const Override* site = override_for(event, policy);
  if (site == nullptr) return listed;
  const Judgement full = overridden(listed, *site);
  // A rehearsal must not bring a real threshold nearer.
  if (site->repeats == 1 || event.injected || threshold_met(event, *site, windows)) return full;
  return listed.event_class < full.event_class ? listed : Judgement{EventClass::kInfo, Action::kNone};
}

}  // namespace gpuwitness::catalog
