#include "sources/gpu/nvidia_smi/layout_reader.h"

#include <algorithm>
#include <utility>

namespace gpuwitness::gpu {
namespace {

constexpr int kMigEvery = 2;  // observations
constexpr int kRetriedEvery = 40;

std::string identity(const Snapshot& snapshot, const GpuSnapshot& gpu) {
  return fmt::format("{}/{}/{}/{};", snapshot.boot, to_string(gpu.readings[Field::kDriverVersion]), gpu.pci.text(),
                     gpu.uuid);
}

bool succeeded(const os::Output& output) { return output.end == os::Output::End::kExited && output.status == 0; }

bool take_paths(const std::string& text, Snapshot& snapshot) {
  for (const auto& [ends, path] : parse_topology(text)) {
    const auto from = std::ranges::find(snapshot.gpus, ends.first, &GpuSnapshot::index);
    const auto to = std::ranges::find(snapshot.gpus, ends.second, &GpuSnapshot::index);
    if (from != snapshot.gpus.end() && to != snapshot.gpus.end()) from->layout.paths[to->pci] = path;
  }
  return true;
}

// Links come up some time after the driver. Only a GPU that has no NVLink at all is known to need no switch.
bool take_switch_links(const std::string& text, Snapshot& snapshot) {
  auto peers = parse_nvlink_peers(text);
  bool all = true;
  for (GpuSnapshot& gpu : snapshot.gpus) {
    const auto& own = peers[gpu.index.value_or(-1)];
    const bool has_none = gpu.probe_status == ProbeStatus::kAnswered && gpu.readings.flag(Field::kMigMode) != true &&
                          gpu.readings[Field::kNvlinksUp].state == Reading::State::kUnsupported;
    if (!own.empty() || has_none) gpu.layout.switch_links = own;
    all = all && gpu.layout.switch_links && !(gpu.readings.number(Field::kNvlinksInactive) > 0);
  }
  return all;
}

}  // namespace

void LayoutReader::ask_mig(const SmiCommand& smi, Duration timeout, bool due, Snapshot& snapshot) {
  std::string modes;
  std::vector<std::optional<int>> indexes;
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (gpu.probe_status != ProbeStatus::kAnswered || gpu.readings.flag(Field::kMigMode) != true) continue;
    modes += identity(snapshot, gpu);
    indexes.push_back(gpu.index);
  }
  const bool changed = std::exchange(modes_, modes) != modes;
  if (modes.empty() || (!due && !changed) || (snapshot.one_by_one && round_ < mig_rests_until_)) return;
  if (!snapshot.one_by_one) indexes = {std::nullopt};
  for (const auto& index : indexes) {
    os::Job job = smi.job(SmiQuery::kList, {}, index);
    job.target = "list";  // should it hang on a broken neighbour, this GPU's own questions must go on
    const os::Output output = subprocess_.run(job, timeout);
    if (output.hung()) mig_rests_until_ = round_ + kRetriedEvery;
    if (output.hung()) return;
    const auto listed = parse_mig_devices(output.out);  // it fails for a lost GPU, and lists the rest
    for (GpuSnapshot& gpu : snapshot.gpus) {
      if (listed.contains(gpu.uuid)) gpu.layout.mig_devices = listed.at(gpu.uuid);
    }
  }
}

void LayoutReader::ask(const SmiCommand& smi, Duration timeout, bool thorough, Snapshot& snapshot) {
  if (!snapshot.responded()) return;
  const int round = round_++;
  if (options_.reads_layout) ask_mig(smi, timeout, thorough || round % kMigEvery == 0, snapshot);
  if (snapshot.one_by_one) return;
  std::string cards;
  for (const GpuSnapshot& gpu : snapshot.gpus) cards += identity(snapshot, gpu);
  // It holds for these cards, and is asked again now and then until it has been told.
  const auto ask_once = [&](SmiQuery question, Asked& asked, bool (*take)(const std::string&, Snapshot&)) {
    if (asked.cards == cards && (asked.told || round % kRetriedEvery != 0)) return;
    const os::Output output = subprocess_.run(smi.job(question, {}, {}), timeout);
    asked = {cards, succeeded(output) && take(output.out, snapshot)};
  };
  if (options_.reads_paths && snapshot.gpus.size() > 1) ask_once(SmiQuery::kTopology, paths_, take_paths);
  if (snapshot.bus && std::ranges::any_of(*snapshot.bus, &BusDevice::is_switch))
    ask_once(SmiQuery::kNvlinkPeers, peers_, take_switch_links);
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
    if (gpu.probe_status != ProbeStatus::kAnswered) continue;
    if (const auto total = gpu.readings.number(Field::kMemoryTotal); total > 0 && total < 1e8)
      gpu.layout.memory_mib = static_cast<int>(*total);
    gpu.layout.mig_on = gpu.readings.flag(Field::kMigMode);
  }
  fixed_ = std::move(kept);
}

}  // namespace gpuwitness::gpu
