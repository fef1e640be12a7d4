// The JSON that users' programs read. Keys may be added; none may be removed or change its meaning.
#include "base/json_text.h"
#include "model/facts.h"
#include "model/json_fields.h"
#include "model/report.h"

namespace gpuwitness {

template <class F>
void fields(SourceReport& v, F& f) {
  f("name", v.name);
  f("up", v.up);
  f("problem", v.problem);
}

template <class F>
void fields(ChannelStatus& v, F& f) {
  f("name", v.name);
  f("waiting", v.waiting);
  f("delivered", v.delivered);
  f("failures", v.failures);
  f("dropped", v.dropped);
  f("problem", v.problem);
}

template <class F>
void fields(Report& v, F& f) {
  f("node", v.node);
  f("at", v.at);
  f("health", v.health);
  f("certain", v.certain);
  f("required_action", v.required_action);
  f("reboot_required", v.reboot_required);
  f("admission", v.admission);
  f("replay", v.replay);
  f("no_gpus", v.no_gpus);
  f("redacted", v.redacted);
  f("paused_until", v.paused_until);
  f("gpus", v.gpus);
  f("incidents", v.incidents);
  f("ended_holds", v.ended_holds);
  f("slurm_drain", v.slurm_drain);
  f("sources", v.sources);
  f("checks", v.checks);
  f("channels", v.channels);
  f("records_lost", v.records_lost);
}

template <class F>
void fields(History& v, F& f) {
  f("incidents", v.incidents);
  f("events", v.events);
  f("changes", v.changes);
  f("replay", v.replay);
  f("cards", v.devices);
}

template <class F>
void fields(StartDrill& v, F& f) {
  f("gpu", v.gpu);
  f("xid", v.xid);
  f("length_ms", v.length);
}

template <class F>
void fields(Pause& v, F& f) {
  f("length_ms", v.length);
}

template <class F>
void fields(Notice& v, F& f) {
  f("id", v.id);
  f("text", v.text);
  f("close", v.close);
  f("severity", v.severity);
  f("from_vendor", v.from_vendor);
  f("list", v.list);
}

template <class F>
void fields(Notices& v, F& f) {
  f("notices", v.all);
  f("whole_list", v.whole_list);
}

template <class F>
void fields(ReleaseGpus& v, F& f) {
  f("gpu", v.gpu);
  f("all", v.all);
  f("note", v.note);
  f("by", v.by);
}

template <class F>
void fields(HoldGpus& v, F& f) {
  fields(static_cast<ReleaseGpus&>(v), f);
  f("length_ms", v.length);
}

template <class F>
void fields(LoadTest::Failure& v, F& f) {
  f("pci", v.pci);
  f("why", v.why);
}

template <class F>
void fields(LoadTest& v, F& f) {
  f("age_ms", v.age);
  f("passed", v.passed);
  f("failed", v.failed);
  f("only_copied", v.only_copied);
}

template <class F>
void fields(ErrorReply& v, F& f) {
  f("error", v.error);
}

GPUWITNESS_JSON(Report);
GPUWITNESS_JSON(History);
GPUWITNESS_JSON(StartDrill);
GPUWITNESS_JSON(Pause);
GPUWITNESS_JSON(SlurmDrain);
GPUWITNESS_JSON(HoldGpus);
GPUWITNESS_JSON(ReleaseGpus);
GPUWITNESS_JSON(LoadTest);
GPUWITNESS_JSON(Notice);
GPUWITNESS_JSON(Notices);
GPUWITNESS_JSON(CommandReply);
GPUWITNESS_JSON(ErrorReply);

}  // namespace gpuwitness
