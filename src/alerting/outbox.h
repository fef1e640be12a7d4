#pragma once

#include <list>

#include "alerting/channel_sender.h"

namespace gpuwitness::alerting {

struct Options {
  std::vector<Channel> channels;
  Language language;
  Duration repeat = 30min;  // between reminders
  Pages pages;
};

// Sends every notification to its channels, each at its own pace, and keeps it on disk until it has been delivered.
// Thread-safe. `store` must outlive it.
class Outbox {
 public:
  Outbox(const Options& options, Store& store);

  // `edits` are the caller's record of what it has notified. They are stored with the notifications or not at all. It
  // blocks on the disk, and never on a chat service.
  void post(const std::vector<Notification>& notifications, Store::Edits edits);
  bool is_empty() const;
  std::vector<ChannelStatus> status() const;

 private:
  bool is_for(const Notification& notification, const ChannelSender& sender) const;

  Store& store_;
  std::mutex mutex_;  // one post() at a time
  std::list<ChannelSender> senders_;
};

}  // namespace gpuwitness::alerting
