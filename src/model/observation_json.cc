// The JSON of snapshots, recordings and profiles. Users keep these files: every later release must read them.
#include "base/json_text.h"
#include "model/json_fields.h"
#include "model/profile.h"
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
void fields(Profile& v, F& f) {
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

GPUWITNESS_JSON(Frame);
GPUWITNESS_JSON(Difference);
// Read by read_profile(), which can name a wrong line.
template std::string to_json_text(const Profile&, JsonStyle);

}  // namespace gpuwitness
