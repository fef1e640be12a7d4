// A notification's JSON, which the outbox stores and the plain webhook sends. Add keys, and never rename or reuse one.
#pragma once

#include "alerting/alert_state.h"
#include "model/json_fields.h"

namespace gpuwitness::alerting {

template <class F>
void fields(Subject& v, F& f) {
  f("index", v.index);
  f("pci", v.pci);
  f("uuid", v.uuid);
}

template <class F>
void fields(GpuLine& v, F& f) {
  fields(static_cast<Subject&>(v), f);
  f("work", v.work);
}

template <class F>
void fields(OwnerShare& v, F& f) {
  f("owner", v.owner);
  f("on_node", v.on_node);
  f("in_cluster", v.in_cluster);
}

template <class F>
void fields(Retirement& v, F& f) {
  f("cause", v.cause);
  f("at", v.at);
  f("by", v.by);
  f("note", v.note);
  f("new_name", v.new_name);
}

template <class F>
void fields(Notification& v, F& f) {
  f("news", v.type);
  f("node", v.node);
  f("subjects", v.subjects);
  f("severity", v.severity);
  f("drill", v.drill);
  f("replay", v.replay);
  f("since", v.since);
  f("at", v.at);
  f("incidents", v.incidents);
  f("alert", v.alert);
  f("alert_summary", v.alert_summary);
  f("readings_move", v.readings_move);
  f("unproven", v.unproven);
  f("details_missing", v.details_missing);
  f("gpus", v.gpus);
  f("owners", v.owners);
  f("cluster", v.cluster);
  f("topic", v.topic);
  f("alert_id", v.alert_id);
  f("other_faults", v.other_faults);
  f("name_is_shared", v.name_is_shared);
  f("has_no_agent", v.has_no_agent);
  f("retirement", v.retirement);
  f("holds", v.holds);
  f("awaiting_test", v.awaiting_test);
}

// The agent and the gateway each store these keys beside their own.
template <class F>
void fields(AlertState& v, F& f) {
  f("phase", v.phase);
  f("told_severity", v.severity);
  f("told_action", v.action);
  f("drill", v.drill);
  f("since", v.since);
  f("told_at", v.notified_at);
  f("unknown_since", v.unknown_since);
  f("told_acknowledgement", v.acknowledged_at);
  f("unproven", v.unproven);
}

}  // namespace gpuwitness::alerting
