// What the outbox file holds. Every later release must read it: add keys, and never rename or reuse one.
#include "alerting/alert_tracker.h"
#include "alerting/channels/chat_service.h"
#include "alerting/notification_fields.h"
#include "base/json_text.h"

namespace gpuwitness {
namespace alerting {

template <class F>
void fields(TrackedAlert& v, F& f) {
  f("id", v.id);
  f("subject", v.subject);
  fields(v.state, f);
  f("incidents", v.incidents);
  f("incomplete", v.incomplete);
}

Json encode_notification(const Notification& notification) { return encode(notification); }

}  // namespace alerting

GPUWITNESS_JSON(alerting::TrackedAlert);
GPUWITNESS_JSON(alerting::Notification);

}  // namespace gpuwitness
