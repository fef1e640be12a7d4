// What scan --json prints. Users' programs read it: keys may be added, and none may be removed or change its meaning.
#include "apps/scan/scan.h"
#include "base/json_text.h"
#include "model/json_fields.h"

namespace gpuwitness {
namespace scan {

template <class F>
void fields(Finding& v, F& f) {
  f("host", v.host);
  f("kind", v.kind);
  f("code", v.code);
  f("pci", v.pci);
  f("index", v.index);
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
  f("last_seen", v.last_seen);
  f("boot_followed", v.boot_followed);
  f("when", v.when);
  f("file", v.file);
  f("line", v.line);
}

template <class F>
void fields(Hint& v, F& f) {
  f("host", v.host);
  f("rank", v.rank);
  f("summary", v.summary);
  f("evidence", v.evidence);
  f("count", v.count);
  f("first_seen", v.first_seen);
  f("when", v.when);
  f("file", v.file);
  f("line", v.line);
}

template <class F>
void fields(HostResult& v, F& f) {
  f("host", v.name);
  f("verdict", v.verdict);
  f("problem", v.problem);
}

template <class F>
void fields(ScanResult& v, F& f) {
  f("verdict", v.verdict);
  f("lines", v.lines);
  f("since", v.window.since);
  f("until", v.window.until);
  f("first_cause", v.first_cause);
  f("findings", v.findings);
  f("findings_outside", v.findings_outside);
  f("hints", v.hints);
  f("hosts", v.hosts);
  f("assumptions", v.assumptions);
  f("problems", v.problems);
  f("skipped", v.skipped);
}

}  // namespace scan

template std::string to_json_text(const scan::ScanResult&, JsonStyle);

}  // namespace gpuwitness
