#include "alerting/outbox.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/log.h"

namespace gpuwitness::alerting {

Outbox::Outbox(const Options& options, Store& store) : store_(store) {
  std::map<std::string, uint64_t> orphans;
  for (const auto& [key, card] : store.load("card/")) {
    const std::string channel(before(key, "/"));
    if (std::ranges::count(options.channels, channel, &Channel::name) == 0) ++orphans[channel];
  }
  for (const auto& [channel, count] : orphans) {
    os::log("the outbox keeps {} for {}, which --notify no longer names", counted(count, "card"), printable(channel));
  }
  for (const Channel& channel : options.channels) couriers_.emplace_back(channel, options.language, store);
}

void Outbox::post(const std::vector<Card>& cards, Store::Edits edits) {
  const std::lock_guard lock(mutex_);
  for (Courier& courier : couriers_) courier.reserve(cards, edits);
  std::ignore = store_.write(edits);
  for (Courier& courier : couriers_) courier.release();
}

std::vector<ChannelStatus> Outbox::status() const {
  std::vector<ChannelStatus> all;
  all.reserve(couriers_.size());
  for (const Courier& courier : couriers_) all.push_back(courier.status());
  return all;
}

}  // namespace gpuwitness::alerting
