#include "sources/gpu/nvidia_smi/layout_reader.h"

#include <algorithm>

#include "sources/gpu/nvidia_smi/smi_output.h"
#include "sources/gpu/static_layout.h"

namespace gpuwitness::gpu {
namespace {

// In snapshots.
constexpr int kMigPeriod = 2;
constexpr int kRetryPeriod = 40;

bool succeeded(const os::Output& output) { return output.end == os::Output::End::kExited && output.status == 0; }

bool has_mig_on(const GpuSnapshot& gpu) { return gpu.readings.flag(Field::kMigMode).value_or(false); }

void store_paths(const std::string& text, Snapshot& snapshot) {
  for (const auto& [ends, path] : parse_topology(text)) {
    const auto from = std::ranges::find(snapshot.gpus, ends.first, &GpuSnapshot::index);
    const auto to = std::ranges::find(snapshot.gpus, ends.second, &GpuSnapshot::index);
    if (from != snapshot.gpus.end() && to != snapshot.gpus.end()) from->layout.paths[to->pci] = path;
  }
}

// Links come up some time after the driver. So an empty list is an answer only for a GPU that has no NVLink at all.
void store_switch_links(const std::string& text, Snapshot& snapshot) {
  auto peers = parse_nvlink_peers(text);
  for (GpuSnapshot& gpu : snapshot.gpus) {
    const auto& links = peers[gpu.index.value_or(-1)];
    const bool has_no_nvlink = gpu.probe_status == ProbeStatus::kAnswered && !has_mig_on(gpu) &&
                               gpu.readings[Field::kNvlinksUp].state == Reading::State::kUnsupported;
    if (!links.empty() || has_no_nvlink) gpu.layout.switch_links = links;
  }
}

// A link that is down is not listed.
bool has_all_switch_links(const GpuSnapshot& gpu) {
  return gpu.layout.switch_links && gpu.readings.number(Field::kNvlinksInactive).value_or(0) == 0;
}

void store_mig_devices(const std::string& text, Snapshot& snapshot) {
  const auto listed = parse_mig_devices(text);
  for (GpuSnapshot& gpu : snapshot.gpus) {
    if (listed.contains(gpu.uuid)) gpu.layout.mig_devices = listed.at(gpu.uuid);
  }
}

}  // namespace

void LayoutReader::add(const SmiCommand& smi, Duration timeout, bool thorough, Snapshot& snapshot) {
  if (!snapshot.responded()) return;
  if (options_.reads_layout) add_mig_devices(smi, timeout, thorough, snapshot);
  if (!snapshot.one_by_one) add_wiring(smi, timeout, snapshot);
  ++round_;
}

void LayoutReader::add_mig_devices(const SmiCommand& smi, Duration timeout, bool thorough, Snapshot& snapshot) {
  std::string mig_gpus;
  std::vector<std::optional<int>> indexes;
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (gpu.probe_status != ProbeStatus::kAnswered || !has_mig_on(gpu)) continue;
    mig_gpus += layout_identity(snapshot, gpu);
    indexes.push_back(gpu.index);
  }
  const bool due = thorough || round_ % kMigPeriod == 0 || mig_gpus != mig_gpus_;
  const bool backs_off = snapshot.one_by_one && round_ < mig_retry_round_;
  mig_gpus_ = mig_gpus;
  if (indexes.empty() || !due || backs_off) return;

  if (!snapshot.one_by_one) indexes = {std::nullopt};
  for (const auto& index : indexes) {
    os::Job job = smi.job(SmiQuery::kList, {}, index);
    job.target = "list";  // if this call hangs on a broken neighbour, it must not block the GPU's other calls
    const os::Output output = subprocess_.run(job, timeout);
    if (output.hung()) {
      mig_retry_round_ = round_ + kRetryPeriod;
      return;
    }
    store_mig_devices(output.out, snapshot);  // whatever its status: it fails for a lost GPU, and lists the rest
  }
}

bool LayoutReader::is_due(const WiringCall& last_call, const std::string& gpus) const {
  if (last_call.gpus != gpus) return true;
  return !last_call.was_complete && round_ % kRetryPeriod == 0;
}

void LayoutReader::add_wiring(const SmiCommand& smi, Duration timeout, Snapshot& snapshot) {
  std::string gpus;
  for (const GpuSnapshot& gpu : snapshot.gpus) gpus += layout_identity(snapshot, gpu);

  const bool needs_paths = options_.reads_paths && snapshot.gpus.size() > 1;
  if (needs_paths && is_due(topology_call_, gpus)) {
    const os::Output output = subprocess_.run(smi.job(SmiQuery::kTopology, {}, {}), timeout);
    if (succeeded(output)) store_paths(output.out, snapshot);
    topology_call_ = {gpus, succeeded(output)};
  }

  const bool has_switches = snapshot.bus && std::ranges::any_of(*snapshot.bus, &BusDevice::is_switch);
  if (has_switches && is_due(switch_links_call_, gpus)) {
    const os::Output output = subprocess_.run(smi.job(SmiQuery::kNvlinkPeers, {}, {}), timeout);
    if (succeeded(output)) store_switch_links(output.out, snapshot);
    switch_links_call_ = {gpus, succeeded(output) && std::ranges::all_of(snapshot.gpus, has_all_switch_links)};
  }
}

}  // namespace gpuwitness::gpu
