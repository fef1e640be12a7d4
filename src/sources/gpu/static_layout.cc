#include "sources/gpu/static_layout.h"

#include <fmt/core.h>

namespace gpuwitness::gpu {
namespace {

void add_layout_from_readings(GpuSnapshot& gpu) {
  constexpr double kMaxMemoryMib = 1e8;
  const double memory_mib = gpu.readings.number(Field::kMemoryTotal).value_or(0);
  if (memory_mib > 0 && memory_mib < kMaxMemoryMib) gpu.layout.memory_mib = static_cast<int>(memory_mib);
  gpu.layout.mig_on = gpu.readings.flag(Field::kMigMode);
}

}  // namespace

std::string layout_identity(const Snapshot& snapshot, const GpuSnapshot& gpu) {
  return fmt::format("{}/{}/{}/{};", snapshot.boot, to_string(gpu.readings[Field::kDriverVersion]), gpu.pci.text(),
                     gpu.uuid);
}

void StaticLayout::add(const BusReader& bus, DriverFiles& driver_files, Snapshot& snapshot) {
  std::map<std::string, Layout> current;
  for (GpuSnapshot& gpu : snapshot.gpus) {
    if (options_.reads_layout && !gpu.uuid.empty()) {
      const std::string identity = layout_identity(snapshot, gpu);
      Layout layout = from_files_[identity];
      if (!layout.minor) layout = {.numa_node = bus.numa_node(gpu.pci), .minor = driver_files.gpu_info(gpu.pci).minor};
      gpu.layout.learn(layout);
      current[identity] = std::move(layout);
    }
    if (gpu.probe_status == ProbeStatus::kAnswered) add_layout_from_readings(gpu);
  }
  from_files_ = std::move(current);
}

}  // namespace gpuwitness::gpu
