#include "sources/gpu/observer.h"

#include <algorithm>

#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "sources/gpu/jetson.h"
#include "sources/gpu/nvidia_smi/smi_probe.h"

namespace gpuwitness::gpu {
namespace {

// In the order in which they run.
std::vector<std::unique_ptr<GpuProbe>> make_probes(const Options& options, int cancel_fd) {
  std::vector<std::unique_ptr<GpuProbe>> probes;
  if (options.probe) probes.push_back(std::make_unique<SmiProbe>(options, cancel_fd));
  if (std::string model = jetson_model(options.host_root); !model.empty()) {
    probes.push_back(std::make_unique<JetsonProbe>(std::move(model), options, cancel_fd));
  }
  return probes;
}

std::string why_unlisted(const BusDevice& device, const Options& options, const Snapshot& snapshot) {
  if (device.passed_through()) return "it is passed through to a virtual machine";
  if (!options.probe) return "the hardware probe is off";
  if (device.exemption != BusDevice::Exemption::kNone) return std::string(to_string(device.exemption));
  return snapshot.problem.empty() ? "nvidia-smi does not list it" : snapshot.problem;
}

}  // namespace

Observer::Observer(Options options, int cancel_fd)
    : options_(std::move(options)),
      probes_(make_probes(options_, cancel_fd)),
      bus_(options_.host_root),
      driver_files_(options_.host_root),
      static_layout_(options_) {}

Snapshot Observer::observe(bool thorough) {
  Snapshot snapshot{.started = os::now().uptime, .boot = os::boot_id(options_.host_root), .bus = bus_.read()};
  if (snapshot.boot != boot_) {
    boot_ = snapshot.boot;
    driver_files_ = DriverFiles(options_.host_root);
  }
  for (const auto& probe : probes_) probe->observe(thorough, snapshot);
  exemptions_.mark({device_root(), options_.host_root}, driver_files_, snapshot);
  add_silent_gpus(snapshot);
  static_layout_.add(bus_, driver_files_, snapshot);
  snapshot.at = os::now().wall;
  snapshot.valid_for = 2 * options_.interval + 4 * timeout();
  return snapshot;
}

Snapshot Observer::observe_patiently() {
  constexpr int kMaxRetries = 2;
  Snapshot snapshot = observe();
  for (int retry = 0; retry < kMaxRetries; ++retry) {
    const bool may_be_slow = timeout() > options_.timeout;
    if (snapshot.responded() || !may_be_slow) break;
    forget_backoff();
    snapshot = observe();
  }
  return snapshot;
}

void Observer::forget_backoff() {
  for (const auto& probe : probes_) probe->forget_backoff();
}

Duration Observer::timeout() const {
  Duration longest = options_.timeout;
  for (const auto& probe : probes_) longest = std::max(longest, probe->timeout());
  return longest;
}

std::string Observer::device_root() const {
  for (const auto& probe : probes_) {
    if (auto root = probe->device_root()) return std::move(*root);
  }
  return "/";
}

// Every GPU on the bus is listed, with what can be learnt without the driver's answer.
void Observer::add_silent_gpus(Snapshot& snapshot) {
  if (snapshot.bus) {
    for (const BusDevice& device : *snapshot.bus) {
      if (device.is_switch) continue;
      if (snapshot.gpu_at(device.pci) == nullptr) snapshot.gpus.push_back(unlisted_gpu(device, snapshot));
      GpuSnapshot& gpu = *std::ranges::find(snapshot.gpus, device.pci, &GpuSnapshot::pci);
      if (gpu.probe_status == ProbeStatus::kAnswered) {
        driver_files_.forget(gpu.pci);
      } else if (!device.passed_through()) {
        fill_from_files(device, gpu);
      }
    }
  }
  snapshot.sort_gpus();
}

GpuSnapshot Observer::unlisted_gpu(const BusDevice& device, const Snapshot& snapshot) const {
  const bool was_asked = options_.probe && !device.passed_through();
  const std::string why = why_unlisted(device, options_, snapshot);
  return {.pci = device.pci,
          .probe_status = was_asked ? ProbeStatus::kLeftOut : ProbeStatus::kNotAsked,
          .problem = why,
          .readings = Readings::unavailable(why)};
}

void Observer::fill_from_files(const BusDevice& device, GpuSnapshot& gpu) {
  const DriverFiles::GpuInfo info = driver_files_.gpu_info(gpu.pci);
  if (gpu.uuid.empty()) gpu.uuid = info.uuid;
  if (gpu.model.empty()) gpu.model = info.model;
  const Time at = os::now().wall;
  if (const std::string version = driver_files_.version(); !version.empty()) {
    gpu.readings.set(Field::kDriverVersion, Reading::observed(version, at));
  }
  if (!device.all_ones) bus_.read_link(gpu.pci, at, gpu.readings);
}

}  // namespace gpuwitness::gpu
