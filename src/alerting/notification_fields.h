// A notification's JSON, which the outbox stores and the plain webhook sends. Add keys, and never rename or reuse one.
#pragma once

#include "alerting/notification.h"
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
}

}  // namespace gpuwitness::alerting
