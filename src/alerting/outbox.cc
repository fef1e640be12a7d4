#include "alerting/outbox.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/log.h"

namespace gpuwitness::alerting {

Outbox::Outbox(const Options& options, Store& store) : store_(store) {
  std::map<std::string, uint64_t> orphans;
  for (const auto& [key, notification] : store.load(std::string(ChannelSender::kPrefix))) {
    const std::string channel(before(key, "/"));
    if (std::ranges::count(options.channels, channel, &Channel::name) == 0) ++orphans[channel];
  }
  for (const auto& [channel, count] : orphans) {
    os::log("the outbox keeps {} for {}, which --notify no longer names", counted(count, "message"), sanitize(channel));
  }
  for (const Channel& channel : options.channels) senders_.emplace_back(channel, options.language, store);
}

// One whose channels have all been removed since its alert began goes to the others, and is not lost.
bool Outbox::is_for(const Notification& notification, const ChannelSender& sender) const {
  const auto is_picked = [&](const ChannelSender& one) {
    return std::ranges::count(notification.channels, one.name()) > 0;
  };
  return is_picked(sender) || std::ranges::none_of(senders_, is_picked);
}

void Outbox::post(const std::vector<Notification>& notifications, Store::Edits edits) {
  const std::lock_guard lock(mutex_);
  for (ChannelSender& sender : senders_) {
    std::vector<Notification> own;
    std::ranges::copy_if(notifications, std::back_inserter(own),
                         [&](const Notification& notification) { return is_for(notification, sender); });
    sender.enqueue(std::move(own), edits);
  }
  std::ignore = store_.write(edits);  // a full disk stops no notification
  for (ChannelSender& sender : senders_) sender.release();
}

bool Outbox::is_empty() const {
  return std::ranges::all_of(senders_, [](const ChannelSender& sender) { return sender.status().waiting == 0; });
}

std::vector<ChannelStatus> Outbox::status() const {
  std::vector<ChannelStatus> all;
  all.reserve(senders_.size());
  for (const ChannelSender& sender : senders_) all.push_back(sender.status());
  return all;
}

}  // namespace gpuwitness::alerting
