#include "cli/card_record.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::cli {
namespace {

Result<GpuDevice> find_card(const History& past, const Report& report, std::string_view selector) {
  const std::string wanted = lower(trim(selector));
  std::vector<GpuDevice> found;
  std::ranges::copy_if(past.devices, std::back_inserter(found), [&](const GpuDevice& one) {
    return !wanted.empty() && (lower(one.uuid) == wanted || lower(one.serial) == wanted);
  });
  const auto gpu = find_gpu(report, selector);
  if (!gpu && found.size() > 1)
    return fail("{} GPUs have the serial {}; give the UUID", found.size(), sanitize(selector));
  if (!gpu)
    return found.empty() ? Result<GpuDevice>(fail("{}\n  A card's serial will do too.", gpu.error().message))
                         : found[0];
  const auto known = std::ranges::find(past.devices, (*gpu)->uuid, &GpuDevice::uuid);
  return known != past.devices.end() ? *known : GpuDevice{(*gpu)->uuid, (*gpu)->serial, (*gpu)->model, {{(*gpu)->pci}}};
}

// The card that came to that slot last before then, or else first after.
bool sat_at(const History& past, const GpuDevice& card, const std::optional<Pci>& pci, Time at) {
  const GpuDevice* holder = std::ranges::count(card.places, pci, &GpuDevice::Place::pci) > 0 ? &card : nullptr;
  std::optional<std::pair<bool, Duration>> nearest;
  for (const GpuDevice& one : past.devices) {
    for (const GpuDevice::Place& place : one.places) {
      const std::pair distance(place.since > at, std::chrono::abs(place.since - at));
      if (place.pci != pci || (nearest && distance >= *nearest)) continue;
      nearest = distance;
      holder = &one;
    }
  }
  return holder != nullptr && holder->uuid == card.uuid;
}

}  // namespace

Result<History> record_of(const History& past, const Report& report, std::string_view selector) {
  const auto card = find_card(past, report, selector);
  if (!card) return propagate(card);
  History record{.replay = past.replay, .devices = {*card}};
  std::ranges::copy_if(past.incidents, std::back_inserter(record.incidents), [&](const Incident& one) {
    return one.uuid.empty() ? sat_at(past, *card, one.pci, one.opened) : one.uuid == card->uuid;
  });
  std::ranges::copy_if(past.events, std::back_inserter(record.events),
                       [&](const EventRecord& one) { return sat_at(past, *card, one.pci, one.at); });
  std::ranges::copy_if(past.changes, std::back_inserter(record.changes),
                       [&](const Change& one) { return sat_at(past, *card, one.pci, one.to_at); });
  return record;
}

}  // namespace gpuwitness::cli
