// What the gateway keeps in its outbox file. Every later release must read it: add keys, and never rename or reuse one.
#include "alerting/notification_fields.h"
#include "apps/gateway/alert_tracker.h"
#include "base/json_text.h"

namespace gpuwitness {
namespace gateway {

template <class F>
void fields(Alert& v, F& f) {
  f("name", v.name);
  f("node", v.node);
  f("subject", v.subject);
  f("firing", v.firing);
  f("severity", v.severity);
  f("starts", v.starts);
  f("xid", v.xid);
  f("summary", v.summary);
}

template <class F>
void fields(Delivery& v, F& f) {
  f("alerts", v.alerts);
}

template <class F>
void fields(AlertState& v, F& f) {
  f("alert", v.alert);
  f("about_health", v.about_health);
  f("firing", v.firing_rules);
  f("since", v.since);
  f("untold_since", v.unnotified_since);
  f("told", v.notified_severity);
  f("told_at", v.last_notified_at);
  f("heard_at", v.last_received_at);
  f("wants_reminder", v.wants_reminder);
  f("contact_lost", v.contact_lost);
  f("drill", v.drill);
  f("replay", v.replay);
  f("over", v.is_over);
  f("incidents", v.incidents);
  f("unproven", v.unproven);
}

}  // namespace gateway

GPUWITNESS_JSON(gateway::Delivery);
GPUWITNESS_JSON(gateway::AlertState);

}  // namespace gpuwitness
