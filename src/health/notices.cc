#include "health/notices.h"

#include <algorithm>

#include "base/text.h"
#include "health/condition.h"
#include "health/incidents.h"

namespace gpuwitness::health {
namespace {

constexpr size_t kMaxOpenNotices = 64;
constexpr size_t kMaxIdBytes = 300;
constexpr size_t kMaxTextBytes = 500;

ConditionKey condition_of(const Notice& notice) { return {Kind::kNotice, std::nullopt, sanitize(trim(notice.id))}; }

// A vendor may send an empty text, or withdraw what is not open. From an operator, either is a mistake.
Result<> validate_notice(const Notice& notice, bool is_open) {
  if (trim(notice.id).empty() || notice.id.size() > kMaxIdBytes)
    return fail("a notice needs an id of at most {} bytes", kMaxIdBytes);
  if (notice.close) {
    if (is_open || notice.from_vendor) return {};
    return fail("no notice '{}' is open; see gpuwitness status", sanitize(notice.id));
  }
  if (trim(notice.text).empty() && !notice.from_vendor) return fail("a notice needs a text");
  if (notice.severity < Health::kDegraded) return fail("a notice's severity is degraded or unhealthy");
  return {};
}

Result<> validate_notices(State& state, const Notices& notices) {
  auto open_count = static_cast<size_t>(std::ranges::count(state.open, Kind::kNotice, &Incident::kind));
  for (const Notice& notice : notices.all) {
    const bool is_open = find_condition(state, condition_of(notice)) != nullptr;
    if (const auto valid = validate_notice(notice, is_open); !valid) return propagate(valid);
    if (notice.close || is_open) continue;
    ++open_count;
    if (open_count > kMaxOpenNotices)
      return fail("more than {} notices would be open; close some first", kMaxOpenNotices);
  }
  return {};
}

// Opens its incident, or updates it.
const OpenIncident& raise_notice(Context& context, const Notice& notice) {
  const ConditionKey key = condition_of(notice);
  Fault fault{.reason = "notice_without_text",
              .severity = notice.severity,
              .evidence = "notice " + key.subject,
              .grounds = Grounds::kAlertOnly};
  if (!notice.text.empty()) {
    fault.reason = "notice";
    fault.arguments = {{"text", sanitize(trim(notice.text), kMaxTextBytes)}};
  }
  apply_verdict(context, key, Verdict::fault(std::move(fault)));
  OpenIncident& incident = *find_condition(context.state, key);
  incident.notice_list = notice.list;
  return incident;
}

// The vendor has sent its whole list, so it has withdrawn any notice of that list that is not among them.
void withdraw_unlisted(Context& context, const Notices& notices) {
  const auto is_unlisted = [&](const std::string& id) {
    return std::ranges::none_of(notices.all, [&](const Notice& notice) { return condition_of(notice).subject == id; });
  };
  std::erase_if(context.state.accepted_notices,
                [&](const std::string& id) { return id.starts_with(notices.whole_list + "/") && is_unlisted(id); });
  close_incidents(context, ClosedBy::kCancelled, [&](const OpenIncident& incident) {
    return incident.notice_list == notices.whole_list && is_unlisted(incident.subject);
  });
}

}  // namespace

void accept_notice(State& state, const Incident& incident) {
  if (incident.kind != Kind::kNotice) return;
  state.accepted_notices.push_back(incident.subject);
  keep_last(state.accepted_notices, 4 * kMaxOpenNotices);
}

Result<CommandReply> apply_notices(Context& context, const Notices& notices) {
  State& state = context.state;
  if (const auto valid = validate_notices(state, notices); !valid) return propagate(valid);
  const std::vector<Incident>& closed = context.changes.closed;
  const auto closed_before = std::ssize(closed);
  CommandReply reply;
  for (const Notice& notice : notices.all) {
    const ConditionKey key = condition_of(notice);
    // A vendor's list goes on holding what an operator has closed with set-healthy.
    const bool is_accepted = notice.from_vendor && std::ranges::count(state.accepted_notices, key.subject) > 0;
    if (notice.close) {
      std::erase(state.accepted_notices, key.subject);
      apply_verdict(context, key, Verdict::clear(ClosedBy::kCancelled));
    } else if (!is_accepted) {
      reply.incidents.push_back(published(raise_notice(context, notice), state, context.settings));
    }
  }
  if (!notices.whole_list.empty()) withdraw_unlisted(context, notices);
  reply.incidents.insert(reply.incidents.end(), closed.begin() + closed_before, closed.end());
  return reply;
}

}  // namespace gpuwitness::health
