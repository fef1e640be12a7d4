// The fields of the values that appear in the JSON of more than one file.
#pragma once

#include "base/json_codec.h"
#include "model/device.h"
#include "model/event.h"
#include "model/incident.h"
#include "model/log_position.h"
#include "model/report.h"
#include "model/snapshot.h"

namespace gpuwitness {

Json encode(const Pci& value);
Json encode(const Readings& value);
Json encode(const MessageArguments& value);
void decode(const Json& json, Pci& value);
void decode(const Json& json, Readings& value);
void decode(const Json& json, MessageArguments& value);

template <class F>
void fields(Process& v, F& f) {
  f("pid", v.pid);
  f("name", v.name);
  f("memory_mib", v.memory_mib);
  f("job", v.job);
}

template <class F>
void fields(Workload& v, F& f) {
  f("namespace", v.namespace_name);
  f("pod", v.pod);
  f("container", v.container);
  f("uid", v.uid);
  f("owner_kind", v.owner_kind);
  f("owner", v.owner);
}

template <class F>
void fields(MigDevice& v, F& f) {
  f("index", v.index);
  f("uuid", v.uuid);
  f("profile", v.profile);
}

template <class F>
void fields(Layout& v, F& f) {
  f("numa_node", v.numa_node);
  f("minor", v.minor);
  f("memory_mib", v.memory_mib);
  f("mig_on", v.mig_on);
  f("mig_devices", v.mig_devices);
  f("paths", v.paths);
  f("switch_links", v.switch_links);
}

template <class F>
void fields(GpuDevice::Place& v, F& f) {
  f("pci", v.pci);
  f("since", v.since);
}

template <class F>
void fields(GpuDevice& v, F& f) {
  f("uuid", v.uuid);
  f("serial", v.serial);
  f("model", v.model);
  f("places", v.places);
}

template <class F>
void fields(Change& v, F& f) {
  f("pci", v.pci);
  f("reading", v.reading);
  f("from", v.from);
  f("to", v.to);
  f("from_at", v.from_at);
  f("to_at", v.to_at);
  f("from_state", v.from_state);
  f("to_state", v.to_state);
}

template <class F>
void fields(OperatorNote& v, F& f) {
  f("by", v.by);
  f("note", v.note);
  f("at", v.at);
  f("until", v.until);
}

template <class F>
void fields(Hold& v, F& f) {
  f("id", v.id);
  f("pci", v.pci);
  f("index", v.index);
  f("uuid", v.uuid);
  fields(static_cast<OperatorNote&>(v), f);
  f("release", v.release);
}

template <class F>
void fields(Incident& v, F& f) {
  f("id", v.id);
  f("kind", v.kind);
  f("code", v.code);
  f("index", v.index);
  f("pci", v.pci);
  f("uuid", v.uuid);
  f("subject", v.subject);
  f("severity", v.severity);
  f("action", v.action);
  f("drill", v.drill);
  f("count", v.count);
  f("opened", v.opened);
  f("last_seen", v.last_seen);
  f("reason", v.reason);
  f("arguments", v.arguments);
  f("summary", v.summary);
  f("remedy", v.remedy);
  f("evidence", v.evidence);
  f("lines", v.lines);
  f("process", v.process);
  f("pid", v.pid);
  f("processes", v.processes);
  f("workloads", v.workloads);
  f("withdraws", v.keeps_out_of_service);
  f("cuts_off", v.cuts_off);
  f("check", v.check);
  f("replay", v.replay);
  f("survived_reboot", v.survived_reboot);
  f("scope", v.scope);
  f("affected_gpus", v.affected_gpus);
  f("required_action", v.required_action);
  f("closes_when", v.closes_when);
  f("closed", v.closed);
  f("closed_by", v.closed_by);
  f("note", v.note);
  f("by", v.by);
  f("ack", v.ack);
}

template <class F>
void fields(EventRecord& v, F& f) {
  f("at", v.at);
  f("kind", v.kind);
  f("code", v.code);
  f("pci", v.pci);
  f("class", v.event_class);
  f("process", v.process);
  f("pid", v.pid);
  f("drill", v.drill);
  f("line", v.line);
}

template <class F>
void fields(EventKey& v, F& f) {
  f("kind", v.kind);
  f("code", v.code);
  f("pci", v.pci);
}

template <class F>
void fields(LogPosition& v, F& f) {
  f("source", v.source);
  f("boot", v.boot);
  f("next_sequence", v.next_sequence);
  f("cursor", v.cursor);
  f("inode", v.inode);
  f("generation", v.generation);
  f("offset", v.offset);
  f("tail_hash", v.tail_hash);
  f("kernel_time_us", v.kernel_time_us);
}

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
  f("hold", v.hold);
  f("untested_since", v.untested_since);
  f("awaits_test", v.awaits_test);
  f("repaired_incident", v.repaired_incident);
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
void fields(SlurmDrain& v, F& f) {
  f("owner", v.owner);
  f("reason", v.reason);
}

template <class F>
void fields(CommandReply& v, F& f) {
  f("incidents", v.incidents);
  f("holds", v.holds);
  f("warnings", v.warnings);
}

template <class F>
void fields(CheckReport& v, F& f) {
  f("name", v.check);
  f("state", v.state);
}

}  // namespace gpuwitness
