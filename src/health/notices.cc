#include "health/notices.h"

#include <algorithm>

#include "base/text.h"
#include "health/condition.h"

namespace gpuwitness::health {
namespace {

constexpr size_t kMaxOpen = 64;
constexpr size_t kMaxIdLength = 300;

OpenIncident* find_notice(State& state, const std::string& id) {
  const auto found = std::ranges::find_if(
      state.open, [&](const Incident& one) { return one.kind == Kind::kNotice && one.subject == id; });
  return found == state.open.end() ? nullptr : &*found;
}

Result<> check(State& state, const Notices& notices) {
  auto open = static_cast<size_t>(std::ranges::count(state.open, Kind::kNotice, &Incident::kind));
  for (const Notice& one : notices.all) {
    if (trim(one.id).empty() || one.id.size() > kMaxIdLength)
      return fail("a notice needs an id of at most {} bytes", kMaxIdLength);
    const bool known = find_notice(state, sanitize(trim(one.id))) != nullptr;
    if (one.close && !known && !one.from_vendor)
      return fail("no notice '{}' is open; see gpuwitness status", sanitize(one.id));
    if (one.close) continue;
    if (trim(one.text).empty() && !one.from_vendor) return fail("a notice needs a text");
    if (one.severity < Health::kDegraded) return fail("a notice's severity is degraded or unhealthy");
    if (!known && ++open > kMaxOpen) return fail("more than {} notices would be open; close some first", kMaxOpen);
  }
  return {};
}

void withdraw(Context& context, const std::string& id) {
  std::erase(context.state.accepted_notices, id);
  apply_verdict(context, Kind::kNotice, std::nullopt, id, Verdict::clear(ClosedBy::kCancelled));
}

}  // namespace

void accept_notice(State& state, const Incident& incident) {
  state.accepted_notices.push_back(incident.subject);
  keep_last(state.accepted_notices, 4 * kMaxOpen);
}

Result<CommandReply> take_notices(Context& context, const Notices& notices) {
  State& state = context.state;
  if (const auto checked = check(state, notices); !checked) return propagate(checked);
  const auto closed_before = std::ssize(context.changes.closed);
  CommandReply reply;
  std::vector<std::string> ids;
  for (const Notice& one : notices.all) {
    const std::string& id = ids.emplace_back(sanitize(trim(one.id)));
    if (one.close) withdraw(context, id);
    // A vendor's list goes on holding what an operator has closed with set-healthy.
    if (one.close || (one.from_vendor && std::ranges::count(state.accepted_notices, id) > 0)) continue;
    apply_verdict(
        context, Kind::kNotice, std::nullopt, id,
        Verdict::fault({.severity = one.severity,
                        .summary = one.text.empty() ? "A notice without a text" : sanitize(trim(one.text), 500),
                        .evidence = "notice " + id,
                        .closes_when = "it is withdrawn, as by gpuwitness notice --id ID --close",
                        .only_alerts = true}));
    OpenIncident& incident = *find_notice(state, id);
    incident.notice_list = one.list;
    reply.incidents.push_back(published(incident, state, context.settings));
  }
  if (!notices.whole_list.empty()) {
    const auto is_gone = [&](const std::string& id) { return std::ranges::count(ids, id) == 0; };
    std::erase_if(state.accepted_notices,
                  [&](const std::string& id) { return id.starts_with(notices.whole_list + "/") && is_gone(id); });
    close_incidents(context, [&](const OpenIncident& one) {
      return one.notice_list == notices.whole_list && is_gone(one.subject) ? std::optional(ClosedBy::kCancelled)
                                                                           : std::nullopt;
    });
  }
  reply.incidents.insert(reply.incidents.end(), context.changes.closed.begin() + closed_before,
                         context.changes.closed.end());
  return reply;
}

}  // namespace gpuwitness::health
