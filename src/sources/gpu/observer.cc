#include "sources/gpu/observer.h"

#include <algorithm>
#include <utility>

#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "sources/gpu/jetson.h"

namespace gpuwitness::gpu {

Observer::Observer(Options options, int cancel_fd)
    : options_(std::move(options)),
      jetson_(jetson_model(options_.host_root)),
      subprocess_(cancel_fd),
      bus_(options_.host_root),
      driver_files_(options_.host_root),
      query_(options_, subprocess_),
      slow_facts_(options_, subprocess_),
      layout_(options_, subprocess_) {}

Snapshot Observer::observe(bool thorough) {
  Snapshot snapshot{.started = os::now().uptime, .boot = os::boot_id(options_.host_root), .bus = bus_.read()};
  if (std::exchange(boot_, snapshot.boot) != snapshot.boot) driver_files_ = DriverFiles(options_.host_root);
  std::string smi_root = "/";
  if (options_.probe) {
    const auto smi = SmiCommand::locate(options_.nvidia_smi, options_.driver_root, options_.host_root);
    if (smi) {
      smi_root = smi->root();
      query_.ask(*smi, snapshot);
      slow_facts_.add(*smi, query_, thorough, snapshot);
      layout_.ask(*smi, query_.timeout(), thorough, snapshot);
    } else {
      snapshot.problem = smi.error().message;
      query_.expect_cold_start();
    }
  }
  if (!jetson_.empty()) observe_jetson(jetson_, options_, subprocess_, snapshot);
  exemptions_.mark({smi_root, options_.host_root}, driver_files_, snapshot);
  add_silent_gpus(snapshot);
  layout_.add(bus_, driver_files_, snapshot);
  snapshot.at = os::now().wall;
  snapshot.valid_for = 2 * options_.interval + 4 * query_.timeout();
  return snapshot;
}

Snapshot Observer::observe_patiently() {
  Snapshot snapshot = observe();
  for (int tries = 1; tries < 3 && query_.timeout() > options_.timeout; ++tries) {
    if (snapshot.responded()) break;
    query_.forget_backoff();
    snapshot = observe();
  }
  return snapshot;
}

// Every GPU on the bus is listed, with what can be learnt without the driver's answer.
void Observer::add_silent_gpus(Snapshot& snapshot) {
  for (const BusDevice& device : snapshot.bus.value_or(std::vector<BusDevice>())) {
    if (device.is_switch) continue;
    if (snapshot.gpu_at(device.pci) == nullptr) {
      const bool asked = options_.probe && !device.passed_through();
      const std::string why = device.passed_through() ? "it is passed through to a virtual machine"
                              : !options_.probe       ? "the hardware probe is off"
                              : device.exemption != BusDevice::Exemption::kNone
                                  ? std::string(to_string(device.exemption))
                              : snapshot.problem.empty() ? "nvidia-smi does not list it"
                                                         : snapshot.problem;
      snapshot.gpus.push_back({.pci = device.pci,
                               .probe_status = asked ? ProbeStatus::kLeftOut : ProbeStatus::kNotAsked,
                               .problem = why,
                               .readings = Readings::unavailable(why)});
    }
    GpuSnapshot& gpu = *std::ranges::find(snapshot.gpus, device.pci, &GpuSnapshot::pci);
    if (gpu.probe_status == ProbeStatus::kAnswered) driver_files_.forget(gpu.pci);
    if (gpu.probe_status == ProbeStatus::kAnswered || device.passed_through()) continue;
    const DriverFiles::Card card = driver_files_.card(gpu.pci);
    if (gpu.uuid.empty()) gpu.uuid = card.uuid;
    if (gpu.model.empty()) gpu.model = card.model;
    const Time at = os::now().wall;
    if (const std::string version = driver_files_.version(); !version.empty()) {
      gpu.readings[Field::kDriverVersion] = Reading::observed(version, at);
    }
    if (!device.all_ones) bus_.read_link(gpu.pci, at, gpu.readings);
  }
  std::ranges::sort(snapshot.gpus, {}, &GpuSnapshot::pci);
}

}  // namespace gpuwitness::gpu
