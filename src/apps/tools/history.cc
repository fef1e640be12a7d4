#include "apps/tools/history.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::tools {
namespace {

// The history knows only devices that have answered. Any other is taken to have always been where it is.
GpuDevice device_of(const History& past, const GpuReport& gpu) {
  const auto known = std::ranges::find(past.devices, gpu.uuid, &GpuDevice::uuid);
  if (known != past.devices.end()) return *known;
  return {.uuid = gpu.uuid, .serial = gpu.serial, .model = gpu.model, .places = {{gpu.pci}}};
}

Result<GpuDevice> find_device(const History& past, const Report& report, std::string_view selector) {
  const auto present = find_gpu(report, selector);
  if (present) return device_of(past, **present);

  const std::string wanted = lower(trim(selector));
  std::vector<GpuDevice> matches;
  for (const GpuDevice& device : past.devices) {
    const bool is_named = lower(device.uuid) == wanted || lower(device.serial) == wanted;
    if (is_named && !wanted.empty()) matches.push_back(device);
  }
  if (matches.empty()) return fail("{}\n  A GPU's serial will do too.", present.error().message);
  if (matches.size() > 1) return fail("{} GPUs have the serial {}; give the UUID", matches.size(), sanitize(selector));
  return matches.front();
}

// The device that sat in `slot` at `time`: the last to arrive before then. A device's arrival is noted only when it
// first answers, so if none had arrived yet, it is the first to arrive afterwards. Null if none ever did.
const GpuDevice* occupant(const History& past, const Pci& slot, Time time) {
  const GpuDevice* nearest_device = nullptr;
  std::pair<bool, Duration> nearest_distance;
  for (const GpuDevice& device : past.devices) {
    for (const GpuDevice::Place& place : device.places) {
      if (place.pci != slot) continue;
      const bool arrived_later = place.since > time;
      const std::pair<bool, Duration> distance(arrived_later, std::chrono::abs(place.since - time));
      if (nearest_device != nullptr && distance >= nearest_distance) continue;
      nearest_device = &device;
      nearest_distance = distance;
    }
  }
  return nearest_device;
}

bool sat_in(const History& past, const GpuDevice& device, const std::optional<Pci>& slot, Time time) {
  if (!slot) return false;
  if (const GpuDevice* known = occupant(past, *slot, time)) return known->uuid == device.uuid;
  return std::ranges::count(device.places, *slot, &GpuDevice::Place::pci) > 0;
}

bool happened_to(const History& past, const GpuDevice& device, const Incident& incident) {
  if (!incident.uuid.empty()) return incident.uuid == device.uuid;
  return sat_in(past, device, incident.pci, incident.opened);
}

History history_of(const History& past, const GpuDevice& device) {
  History own{.replay = past.replay, .devices = {device}};
  for (const Incident& incident : past.incidents) {
    if (happened_to(past, device, incident)) own.incidents.push_back(incident);
  }
  for (const EventRecord& event : past.events) {
    if (sat_in(past, device, event.pci, event.at)) own.events.push_back(event);
  }
  for (const Change& change : past.changes) {
    if (sat_in(past, device, change.pci, change.to_at)) own.changes.push_back(change);
  }
  return own;
}

}  // namespace

Result<History> device_history(const History& past, const Report& report, std::string_view selector) {
  return find_device(past, report, selector).map([&](const GpuDevice& device) { return history_of(past, device); });
}

Result<GpuStory> gpu_story(const History& past, const Report& report, std::string_view selector) {
  const auto found = find_gpu(report, selector);
  if (!found) return propagate(found);
  const GpuReport& gpu = **found;
  const GpuDevice device = device_of(past, gpu);
  History own = history_of(past, device);
  GpuStory story{
      .gpu = gpu, .replay = report.replay, .events = std::move(own.events), .changes = std::move(own.changes)};
  for (const Incident& incident : past.incidents) {
    const bool affects_it_now = incident.id == gpu.kept_out_by || (!incident.closed && incident.pci == gpu.pci);
    if (affects_it_now || happened_to(past, device, incident)) story.incidents.push_back(incident);
  }
  story.comparison = compare_with_peers(gpu, report.gpus);
  std::ranges::stable_partition(story.incidents, [](const Incident& incident) { return !incident.closed; });
  return story;
}

}  // namespace gpuwitness::tools
