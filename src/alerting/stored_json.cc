// What the outbox file holds. Every later release must read it: add keys, and never rename or reuse one.
#include "alerting/alert_tracker.h"
#include "alerting/channels/chat_service.h"
#include "alerting/notification_fields.h"
#include "base/json_text.h"

namespace gpuwitness {
namespace alerting {

template <class F>
void fields(AlertState& v, F& f) {
  f("subject", v.subject);
  f("drill", v.drill);
  f("since", v.since);
  f("incidents", v.incidents);
  f("told_severity", v.notified_severity);
  f("told_action", v.notified_action);
  f("told_at", v.last_notified_at);
  f("incomplete", v.incomplete);
}

Json encode_notification(const Notification& notification) { return encode(notification); }

}  // namespace alerting

GPUWITNESS_JSON(alerting::AlertState);
GPUWITNESS_JSON(alerting::Notification);

}  // namespace gpuwitness
