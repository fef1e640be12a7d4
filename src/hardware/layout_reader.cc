#include "hardware/layout_reader.h"

#include <algorithm>
#include <utility>

namespace gpuwitness::hardware {
namespace {

constexpr int kMigEvery = 2;  // observations
constexpr int kPathsRetriedEvery = 40;

std::string identity(const Snapshot& snapshot, const GpuSnapshot& gpu) {
  return fmt::format("{}/{}/{}/{};", snapshot.boot, in_words(gpu.readings[Field::kDriverVersion]), gpu.pci.text(),
                     gpu.uuid);
}

bool succeeded(const os::Output& output) { return output.end == os::Output::End::kExited && output.status == 0; }

void take_paths(const std::string& text, Snapshot& snapshot) {
  for (const auto& [ends, path] : parse_topology(text)) {
    const auto from = std::ranges::find(snapshot.gpus, ends.first, &GpuSnapshot::index);
    const auto to = std::ranges::find(snapshot.gpus, ends.second, &GpuSnapshot::index);
    if (from != snapshot.gpus.end() && to != snapshot.gpus.end()) from->layout.paths[to->pci] = path;
  }
}

}  // namespace

void LayoutReader::ask(const SmiCommand& smi, Duration timeout, bool thorough, Snapshot& snapshot) {
  if (!options_.reads_layout || snapshot.one_by_one || !snapshot.driver_spoke()) return;
  std::string cards;
  std::string modes;
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    cards += identity(snapshot, gpu);
    if (gpu.readings.flag(Field::kMigMode) == true) modes += identity(snapshot, gpu);
  }
  const int round = round_++;
  const bool modes_changed = std::exchange(modes_, modes) != modes;
  if (!modes.empty() && (thorough || modes_changed || round % kMigEvery == 0)) {
    const os::Output output = subprocess_.run(smi.job(Question::kList, {}, {}), timeout);
    const auto listed = parse_mig_devices(succeeded(output) ? output.out : "");
    for (GpuSnapshot& gpu : snapshot.gpus) {
      if (listed.contains(gpu.uuid)) gpu.layout.mig_devices = listed.at(gpu.uuid);
    }
  }
  const bool retry = paths_of_ == "failed " + cards && round % kPathsRetriedEvery == 0;
  if (options_.reads_paths && snapshot.gpus.size() > 1 && (!paths_of_.ends_with(cards) || retry)) {
    const os::Output output = subprocess_.run(smi.job(Question::kTopology, {}, {}), timeout);
    paths_of_ = (succeeded(output) ? "" : "failed ") + cards;
    if (succeeded(output)) take_paths(output.out, snapshot);
  }
}

void LayoutReader::add(const BusReader& bus, DriverFiles& driver_files, Snapshot& snapshot) {
  std::map<std::string, Layout> kept;
  for (GpuSnapshot& gpu : snapshot.gpus) {
    if (options_.reads_layout && !gpu.uuid.empty()) {
      const std::string key = identity(snapshot, gpu);
      Layout& fixed = kept[key] = fixed_[key];
      if (!fixed_[key].minor) fixed = {.numa_node = bus.numa_node(gpu.pci), .minor = driver_files.card(gpu.pci).minor};
      gpu.layout.learn(fixed);
    }
    if (gpu.answer != Answer::kAnswered) continue;
    if (const auto total = gpu.readings.number(Field::kMemoryTotal); total > 0 && total < 1e8)
      gpu.layout.memory_mib = static_cast<int>(*total);
    gpu.layout.mig_on = gpu.readings.flag(Field::kMigMode);
  }
  fixed_ = std::move(kept);
}

}  // namespace gpuwitness::hardware
