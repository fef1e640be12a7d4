// The JSON of snapshots and recordings. Users keep these files: every later release must read them.
#include "base/json_text.h"
#include "model/json_fields.h"
#include "model/snapshot.h"

namespace gpuwitness {

template <class F>
void fields(BusDevice& v, F& f) {
  f("pci", v.pci);
  f("is_switch", v.is_switch);
  f("driver", v.driver);
  f("all_ones", v.all_ones);
  f("exemption", v.exemption);
  f("bridges", v.bridges);
}

template <class F>
void fields(GpuSnapshot& v, F& f) {
  f("index", v.index);
  f("pci", v.pci);
  f("uuid", v.uuid);
  f("model", v.model);
  f("serial", v.serial);
  f("answer", v.probe_status);
  f("problem", v.problem);
  f("processes", v.processes);
  f("layout", v.layout);
  f("readings", v.readings);
}

template <class F>
void fields(Frame& v, F& f) {
  f("format", v.format);
  f("at", v.at);
  f("replay", v.replay);
  f("boot", v.boot);
  f("problem", v.problem);
  f("took_ms", v.took);
  f("hung_indexes", v.hung_indexes);
  f("resting_indexes", v.resting_indexes);
  f("kernel_lines", v.kernel_lines);
  f("bus", v.bus);
  f("gpus", v.gpus);
}

template <class F>
void fields(Difference& v, F& f) {
  f("changes", v.changes);
  f("replay", v.replay);
}

GPUWITNESS_JSON(Frame);
GPUWITNESS_JSON(Difference);

}  // namespace gpuwitness
