// What the gateway keeps in its outbox file. Every later release must read it: add keys, and never rename or reuse one.
#include "alerting/notification_fields.h"
#include "apps/gateway/alerts/alert_tracker.h"
#include "apps/gateway/retire.h"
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
  f("cluster", v.cluster);
  f("drill", v.drill);
  f("fingerprint", v.fingerprint);
}

template <class F>
void fields(Delivery& v, F& f) {
  f("alerts", v.alerts);
  f("channels", v.channels);
  f("sender", v.sender);
  f("announces_change", v.announces_change);
}

template <class F>
void fields(Machine& v, F& f) {
  f("cluster", v.cluster);
  f("uuids", v.uuids);
}

template <class F>
void fields(TrackedAlert& v, F& f) {
  f("alert", v.alert);
  f("channels", v.channels);
  f("firing", v.firing_rules);
  fields(v.state, f);
  f("latest_start", v.latest_start);
  f("untold_since", v.unnotified_since);
  f("heard_at", v.last_received_at);
  f("news_at", v.last_news_at);
  f("sender", v.sender);
  f("wants_reminder", v.wants_reminder);
  f("incidents", v.incidents);
  f("replay", v.replay);
  f("witnesses", v.witnesses);
  f("name_is_shared", v.name_is_shared);
}

template <class F>
void fields(RetiredNode& v, F& f) {
  f("node", v.node);
  f("cluster", v.cluster);
  f("retirement", v.retirement);
}

// Not stored: the body of a request.
template <class F>
void fields(RetireRequest& v, F& f) {
  f("node", v.node);
  f("by", v.by);
  f("note", v.note);
}

}  // namespace gateway

GPUWITNESS_JSON(gateway::Delivery);
GPUWITNESS_JSON(gateway::TrackedAlert);
GPUWITNESS_JSON(gateway::RetiredNode);
GPUWITNESS_JSON(gateway::RetireRequest);

}  // namespace gpuwitness
