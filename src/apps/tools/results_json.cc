// The JSON that the commands print. Users' programs read it: keys may be added, and none may be removed or change its
// meaning.
#include "apps/tools/bundle.h"
#include "apps/tools/doctor.h"
#include "apps/tools/explanation.h"
#include "apps/tools/history.h"
#include "apps/tools/profile_diff.h"
#include "base/json_text.h"
#include "model/json_fields.h"
#include "outputs/slurm/outcome.h"

namespace gpuwitness {
namespace tools {

template <class F>
void fields(Explanation& v, F& f) {
  f("kind", v.kind);
  f("code", v.code);
  f("known", v.known);
  f("mnemonic", v.mnemonic);
  f("class", v.event_class);
  f("action", v.action);
  f("summary", v.summary);
  f("remedy", v.remedy);
  f("note", v.note);
}

template <class F>
void fields(ComparedReading& v, F& f) {
  f("reading", v.field);
  f("own", v.own);
  f("peers", v.peers);
}

template <class F>
void fields(GpuStory& v, F& f) {
  f("replay", v.replay);
  f("gpu", v.gpu);
  f("incidents", v.incidents);
  f("events", v.events);
  f("changes", v.changes);
  f("comparison", v.comparison);
}

template <class F>
void fields(ProfileDifference::Item& v, F& f) {
  f("name", v.name);
  f("from", v.from);
  f("to", v.to);
}

template <class F>
void fields(ProfileDifference& v, F& f) {
  f("comparable", v.comparable);
  f("differences", v.differences);
  f("unknown", v.unknown);
}

template <class F>
void fields(Bundle& v, F& f) {
  f("output", v.output);
  f("files", v.files);
  f("left_out", v.left_out);
}

template <class F>
void fields(SourceDiagnosis& v, F& f) {
  f("name", v.name);
  f("state", v.state);
  f("detail", v.detail);
  f("remedy", v.remedy);
}

template <class F>
void fields(GpuDiagnosis& v, F& f) {
  f("throttled", v.throttled);
  f("clock", v.clock);
  f("remarks", v.remarks);
  fields(static_cast<GpuReport&>(v), f);
}

template <class F>
void fields(Diagnosis& v, F& f) {
  f("health", v.health);
  f("remarks", v.remarks);
  f("senses", v.sources);
  f("checks", v.checks);
  f("gpus", v.gpus);
  f("incidents", v.incidents);
}

template <class F>
void fields(GpuConditions& v, F& f) {
  f("pci", v.pci);
  f("uuid", v.uuid);
  f("model", v.model);
  f("power_limit_watts", v.power_limit_watts);
  f("power_mode", v.power_mode);
  f("max_sm_clock_mhz", v.max_sm_clock_mhz);
  f("lowest_sm_clock_mhz", v.lowest_sm_clock_mhz);
  f("highest_sm_clock_mhz", v.highest_sm_clock_mhz);
  f("throttle_reasons", v.throttle_reasons);
  f("observations", v.observations);
  f("throttled_observations", v.throttled_observations);
}

template <class F>
void fields(Conditions& v, F& f) {
  f("command", v.command);
  f("exit_status", v.exit_status);
  f("started", v.started);
  f("ended", v.ended);
  f("observations", v.observations);
  f("failed_observations", v.failed_observations);
  f("gpus", v.gpus);
  f("changes", v.changes);
  f("changes_left_out", v.changes_left_out);
}

template <class F>
void fields(ProfileFile& v, F& f) {
  f("format", v.format);
  f("device_name", v.device_name);
  f("driver_version", v.driver_version);
  f("compute_capability", v.compute_capability);
  f("memory_mib", v.memory_mib);
  f("gpu_count", v.gpu_count);
  f("power_limit_watts", v.power_limit_watts);
  f("power_mode", v.power_mode);
  f("filled", v.filled);
  f("conditions", v.conditions);
}

}  // namespace tools

namespace slurm {

template <class F>
void fields(SlurmOutcome& v, F& f) {
  f("node", v.node);
  f("step", v.step);
  f("acted", v.acted);
  f("reason", v.reason);
}

}  // namespace slurm

// These are only ever written. A profile is read by read_profile(), which can name a wrong line.
template std::string to_json_text(const tools::Bundle&, JsonStyle);
template std::string to_json_text(const tools::Diagnosis&, JsonStyle);
template std::string to_json_text(const tools::Explanation&, JsonStyle);
template std::string to_json_text(const tools::GpuStory&, JsonStyle);
template std::string to_json_text(const tools::ProfileDifference&, JsonStyle);
template std::string to_json_text(const tools::ProfileFile&, JsonStyle);
template std::string to_json_text(const slurm::SlurmOutcome&, JsonStyle);

}  // namespace gpuwitness
