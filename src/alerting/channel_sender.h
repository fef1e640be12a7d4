#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "alerting/channel.h"
#include "alerting/store.h"
#include "model/report.h"
#include "platform/os/event.h"

namespace gpuwitness::alerting {

// Delivers one channel's notifications in order, on a thread of its own, within the service's limits. Thread-safe.
class ChannelSender {
 public:
  // It takes over the notifications that `store` still holds for a channel of this name.
  ChannelSender(Channel channel, Language language, Store& store);
  // A request that is under way is finished, so that its notification is not sent again.
  ~ChannelSender() { stop_.set(); }

  // Gives the notifications their places, and adds them to `edits`. They leave only at release(), once those are
  // written.
  void reserve(const std::vector<Notification>& notifications, Store::Edits& edits);
  void release();
  ChannelStatus status() const;

 private:
  struct Waiting {
    uint64_t number;
    std::string notification;  // as JSON, which is a fraction of its size in memory
    bool is_reminder;
  };

  std::string key(uint64_t number) const;
  void run();
  Time next_turn(Time now) const;
  std::vector<Notification> next_notifications(Time now, std::vector<uint64_t>& numbers);
  void attempt(Time now);
  void settle(const Outcome& outcome, std::span<const uint64_t> numbers, Time now);

  const Channel channel_;
  const Language language_;
  Store& store_;

  mutable std::mutex mutex_;
  std::deque<Waiting> waiting_;
  uint64_t next_number_ = 0;
  uint64_t released_ = 0;  // numbers below this may leave
  ChannelStatus status_;

  // Only the thread's.
  std::deque<Time> attempts_;  // of the last minute
  Time blocked_until_{};       // by the service's word
  Time retry_at_{};
  int failures_ = 0;
  int refusals_ = 0;  // of the first notification
  bool misconfigured_ = false;

  os::Event news_;
  os::Event stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::alerting
