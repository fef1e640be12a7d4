// The JSON that users' programs read. Keys may be added; none may be removed or change its meaning.
#include "base/json_text.h"
#include "model/facts.h"
#include "model/findings.h"
#include "model/json_fields.h"
#include "model/report.h"

namespace gpuwitness {

template <class F>
void fields(GpuReport& v, F& f) {
  f("index", v.index);
  f("nvidia_smi_index", v.nvidia_smi_index);
  f("pci", v.pci);
  f("uuid", v.uuid);
  f("model", v.model);
  f("serial", v.serial);
  f("health", v.health);
  f("in_service", v.in_service);
  f("withdrawn_by", v.kept_out_by);
  f("required_action", v.required_action);
  f("awaits_inspection", v.awaits_inspection);
  f("passed_through", v.passed_through);
  f("admitted", v.admitted);
  f("admitted_memory_mib", v.admitted_memory_mib);
  f("layout", v.layout);
  f("workloads", v.workloads);
  f("leftover_memory_mib", v.leftover_memory_mib);
  f("processes", v.processes);
  f("readings", v.readings);
}

template <class F>
void fields(SourceReport& v, F& f) {
  f("name", v.name);
  f("up", v.up);
  f("problem", v.problem);
}

template <class F>
void fields(CheckReport& v, F& f) {
  f("name", v.check);
  f("state", v.state);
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
  f("redacted", v.redacted);
  f("paused_until", v.paused_until);
  f("gpus", v.gpus);
  f("incidents", v.incidents);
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
void fields(Finding& v, F& f) {
  f("kind", v.kind);
  f("code", v.code);
  f("pci", v.pci);
  f("uuid", v.uuid);
  f("count", v.count);
  f("action", v.action);
  f("class", v.event_class);
  f("drill", v.drill);
  f("summary", v.summary);
  f("remedy", v.remedy);
  f("evidence", v.evidence);
  f("process", v.process);
  f("pid", v.pid);
  f("first_seen", v.first_seen);
  f("when", v.when);
  f("file", v.file);
  f("line", v.line);
}

template <class F>
void fields(ScanResult& v, F& f) {
  f("verdict", v.verdict);
  f("lines", v.lines);
  f("findings", v.findings);
  f("problems", v.problems);
  f("skipped", v.skipped);
}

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
void fields(GpuStory& v, F& f) {
  f("replay", v.replay);
  f("gpu", v.gpu);
  f("incidents", v.incidents);
  f("events", v.events);
  f("changes", v.changes);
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
void fields(SlurmOutcome& v, F& f) {
  f("node", v.node);
  f("step", v.step);
  f("acted", v.acted);
  f("reason", v.reason);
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
  f("senses", v.sources);
  f("checks", v.checks);
  f("gpus", v.gpus);
  f("incidents", v.incidents);
}

template <class F>
void fields(CommandReply& v, F& f) {
  f("incidents", v.incidents);
}

template <class F>
void fields(ErrorReply& v, F& f) {
  f("error", v.error);
}

GPUWITNESS_JSON(Report);
GPUWITNESS_JSON(History);
GPUWITNESS_JSON(ScanResult);
GPUWITNESS_JSON(Explanation);
GPUWITNESS_JSON(GpuStory);
GPUWITNESS_JSON(StartDrill);
GPUWITNESS_JSON(Pause);
GPUWITNESS_JSON(Notice);
GPUWITNESS_JSON(Notices);
GPUWITNESS_JSON(SlurmOutcome);
GPUWITNESS_JSON(Bundle);
GPUWITNESS_JSON(Diagnosis);
GPUWITNESS_JSON(CommandReply);
GPUWITNESS_JSON(ErrorReply);

}  // namespace gpuwitness
