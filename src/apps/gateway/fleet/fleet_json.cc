// The JSON of /api/v1/fleet and /api/v1/losses, and of the command's other views.
#include "apps/gateway/fleet/losses.h"
#include "apps/gateway/fleet/ranking.h"
#include "apps/gateway/fleet/timeline.h"
#include "base/json_text.h"
#include "model/json_fields.h"

namespace gpuwitness::gateway {

template <class F>
void fields(FleetIncident& v, F& f) {
  f("pci", v.pci);
  f("kind", v.kind);
  f("code", v.code);
  f("action", v.action);
  f("severity", v.severity);
  f("drill", v.drill);
  f("opened", v.opened);
  f("reason", v.reason);
  f("summary", v.wording.summary);
  f("remedy", v.wording.remedy);
  f("closes_when", v.wording.clears_when);
  f("ack", v.ack);
  f("index", v.index);
}

template <class F>
void fields(FleetGpu& v, F& f) {
  f("pci", v.pci);
  f("index", v.index);
  f("uuid", v.uuid);
  f("model", v.model);
  f("driver", v.driver);
  f("health", v.health);
  f("in_service", v.in_service);
  f("hold", v.hold);
  f("awaits_test", v.awaits_test);
}

template <class F>
void fields(FleetNode& v, F& f) {
  f("node", v.node);
  f("health", v.health);
  f("silent", v.silent);
  f("replay", v.replay);
  f("paused", v.paused);
  f("last_seen", v.last_seen);
  f("url", v.url);
  f("gpus", v.gpus);
  f("incidents", v.incidents);
  f("cluster", v.cluster);
  f("seen_through", v.seen_through);
  f("name_is_shared", v.name_is_shared);
  f("unlisted_gpus", v.unlisted_gpus);
}

template <class F>
void fields(Fleet& v, F& f) {
  f("at", v.at);
  f("nodes", v.nodes);
  f("warning", v.warning);
}

template <class F>
void fields(LostHours& v, F& f) {
  f("name", v.name);
  f("gpu_hours", v.gpu_hours);
}

template <class F>
void fields(Offender& v, F& f) {
  f("node", v.node);
  f("pci", v.pci);
  f("uuid", v.uuid);
  f("times", v.times);
  f("gpu_hours", v.gpu_hours);
  f("cluster", v.cluster);
}

template <class F>
void fields(Losses& v, F& f) {
  f("at", v.at);
  f("days", v.days);
  f("gpu_hours", v.gpu_hours);
  f("by_code", v.by_code);
  f("by_model", v.by_model);
  f("by_driver", v.by_driver);
  f("repeat_offenders", v.repeat_offenders);
  f("off_gpu_hours", v.off_gpu_hours);
  f("drained_gpu_hours", v.drained_gpu_hours);
  f("warning", v.warning);
}

template <class F>
void fields(RankedGpu& v, F& f) {
  f("node", v.node);
  f("cluster", v.cluster);
  f("pci", v.pci);
  f("index", v.index);
  f("uuid", v.uuid);
  f("model", v.model);
  f("job", v.job);
  f("clock_mhz", v.clock_mhz);
  f("power_watts", v.power_watts);
  f("peers", v.peers);
  f("within_job", v.is_compared_within_job);
  f("clock_ratio", v.clock_ratio);
  f("power_ratio", v.power_ratio);
  f("slow", v.slow);
}

template <class F>
void fields(Ranking& v, F& f) {
  f("at", v.at);
  f("gpus", v.gpus);
  f("warning", v.warning);
}

template <class F>
void fields(TimelineEntry& v, F& f) {
  f("node", v.node);
  f("cluster", v.cluster);
  f("state", v.state);
  f("incident", v.incident);
  f("hold", v.hold);
}

template <class F>
void fields(Stay& v, F& f) {
  f("node", v.node);
  f("cluster", v.cluster);
  f("pci", v.pci);
  f("first_seen", v.first_seen);
  f("last_seen", v.last_seen);
}

template <class F>
void fields(Timeline& v, F& f) {
  f("at", v.at);
  f("since", v.since);
  f("entries", v.entries);
  f("stays", v.stays);
  f("warning", v.warning);
}

}  // namespace gpuwitness::gateway

namespace gpuwitness {
template std::string to_json_text(const gateway::Fleet&, JsonStyle);
template std::string to_json_text(const gateway::Losses&, JsonStyle);
template std::string to_json_text(const gateway::Timeline&, JsonStyle);
template std::string to_json_text(const gateway::Ranking&, JsonStyle);
}  // namespace gpuwitness
