#include "cli/card_record.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::cli {
namespace {

Result<GpuCard> find_card(const History& past, const Report& report, std::string_view selector) {
  const std::string wanted = lower(trim(selector));
  std::vector<GpuCard> found;
  std::ranges::copy_if(past.cards, std::back_inserter(found), [&](const GpuCard& one) {
    return !wanted.empty() && (lower(one.uuid) == wanted || lower(one.serial) == wanted);
  });
  const auto gpu = find_gpu(report, selector);
  if (!gpu && found.size() > 1)
    return fail("{} GPUs have the serial {}; give the UUID", found.size(), printable(selector));
  if (!gpu)
    return found.empty() ? Result<GpuCard>(fail("{}\n  A card's serial will do too.", gpu.error().message)) : found[0];
  const auto known = std::ranges::find(past.cards, (*gpu)->uuid, &GpuCard::uuid);
  return known != past.cards.end() ? *known : GpuCard{(*gpu)->uuid, (*gpu)->serial, (*gpu)->model, {{(*gpu)->pci}}};
}

// The card that came to that slot last before then, or else first after.
bool sat_at(const History& past, const GpuCard& card, const std::optional<Pci>& pci, Time at) {
  const GpuCard* holder = std::ranges::count(card.places, pci, &GpuCard::Place::pci) > 0 ? &card : nullptr;
  std::optional<std::pair<bool, Duration>> nearest;
  for (const GpuCard& one : past.cards) {
    for (const GpuCard::Place& place : one.places) {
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
  if (!card) return pass_on(card);
  History record{.replay = past.replay, .cards = {*card}};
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
