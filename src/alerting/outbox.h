#pragma once

#include <list>

#include "alerting/channel_sender.h"

namespace gpuwitness::alerting {

struct Options {
  std::vector<Channel> channels;
  Language language = Language::kEnglish;
  Duration repeat = 30min;
  Pages pages;
};

// Every notification goes to every channel, each at its own pace, and survives a restart until it has. Thread-safe.
class Outbox {
 public:
  Outbox(const Options& options, Store& store);

  // `edits` are the sender's notes of what it has told. They are stored with the notifications or not at all.
  void post(const std::vector<Notification>& notifications, Store::Edits edits);
  std::vector<ChannelStatus> status() const;

 private:
  Store& store_;
  std::mutex mutex_;
  std::list<ChannelSender> senders_;
};

}  // namespace gpuwitness::alerting
