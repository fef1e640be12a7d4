// The JSON of `gpuwitness verify`. Keys may be added, and none may be removed or change its meaning.
#include "apps/verify/verdict.h"
#include "base/json_text.h"
#include "model/json_fields.h"

namespace gpuwitness {
namespace verify {

template <class F>
void fields(GpuVerdict& v, F& f) {
  f("pci", v.pci);
  f("index", v.index);
  f("uuid", v.uuid);
  f("verdict", v.finding.verdict);
  f("why", v.finding.why);
  f("seen_under_load", v.was_under_load);
}

template <class F>
void fields(Outcome& v, F& f) {
  f("verdict", v.verdict);
  f("failed_gpus", v.failed_gpus);
  f("gpus", v.gpus);
  f("tools", v.tools);
  f("reasons", v.reasons);
  f("remarks", v.remarks);
  f("exit_status", v.exit_status);
  f("started", v.started);
  f("ended", v.ended);
  f("agent", v.agent);
}

}  // namespace verify

template std::string to_json_text(const verify::Outcome&, JsonStyle);

}  // namespace gpuwitness
