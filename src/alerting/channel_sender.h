#pragma once

#include <deque>
#include <mutex>

#include "alerting/channel.h"
#include "alerting/store.h"
#include "model/report.h"
#include "platform/os/worker.h"

namespace gpuwitness::alerting {

// Delivers one channel's notifications in order, on a thread of its own, within the service's limits.
//
// Thread-safe. Only the destructor blocks: it waits up to 10 s for a request that is under way, so that its
// notification is not sent again after a restart.
class ChannelSender {
 public:
  // In the store, a notification that waits is named "card/CHANNEL/NUMBER".
  static constexpr std::string_view kPrefix = "card/";

  // It takes over the notifications that `store` still holds for a channel of this name. `store` must outlive it.
  ChannelSender(Channel channel, Language language, Store& store);

  const std::string& name() const { return channel_.name; }

  // Queues the notifications, those about one node as one, and adds them to `edits`. They are held back until
  // release(), which the caller calls once it has written the edits.
  void enqueue(std::vector<Notification> notifications, Store::Edits& edits);
  void release();
  ChannelStatus status() const;

 private:
  struct Queued {
    uint64_t number;
    std::string json;  // a fraction of the size that a Notification has in memory
    bool is_reminder;
  };

  // The front of the queue, as it is to be sent.
  struct Batch {
    std::vector<Notification> notifications;
    std::vector<uint64_t> numbers;
    bool is_stripped = false;  // it is the one more attempt for `refused_number_`
  };

  std::string key(uint64_t number) const;
  std::string pace_prefix() const;
  void load_queue();
  void load_pace();
  std::string pace_json() const;
  void drop_least_important(Store::Edits& edits);

  void run();
  bool has_released() const;
  bool is_allowance_used() const;
  Time next_attempt_at(Time now) const;
  Batch next_batch(Time now);
  void send_next(Time now);
  void schedule_retry(const Outcome& outcome, Time now);
  void record(const Outcome& outcome, std::span<const uint64_t> numbers);

  const Channel channel_;
  const Language language_;
  Store& store_;

  mutable std::mutex mutex_;  // guards the next four
  std::deque<Queued> queue_;
  uint64_t next_number_ = 0;
  uint64_t first_held_number_ = 0;  // those below it have been released
  ChannelStatus status_;

  // Only the worker's thread uses these.
  std::deque<Time> attempts_;  // those of the last minute that the service answered
  Time blocked_until_{};       // the service has asked for a pause
  Time retry_at_{};
  int failures_in_a_row_ = 0;
  // The first notification of the latest message whose content the service refused. It gets one more attempt, alone
  // and without its details.
  std::optional<uint64_t> refused_number_;
  bool misconfigured_ = false;

  os::Worker worker_;
};

}  // namespace gpuwitness::alerting
