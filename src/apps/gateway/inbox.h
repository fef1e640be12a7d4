#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "alerting/store.h"
#include "apps/gateway/alert.h"
#include "platform/net/http.h"
#include "platform/os/queue.h"

namespace gpuwitness::gateway {

// Reads and stores webhooks on a thread of its own, and answers 200 once they are on disk. Thread-safe.
class Inbox {
 public:
  explicit Inbox(alerting::Store& store);
  ~Inbox() { stop_.set(); }

  // For /alertmanager and /nightingale. It never blocks.
  void receive(const net::HttpRequest& request, const net::Respond& respond);

  // In order. `edits` gets their removal from the store, to be written with what came of them.
  std::vector<Delivery> take_all(alerting::Store::Edits& edits);
  // Readable when more has come; take_all() lowers it.
  const os::Event& arrival() const { return arrival_; }

  std::atomic<uint64_t> accepted = 0;
  std::atomic<uint64_t> refused = 0;

 private:
  net::HttpResponse store(const net::HttpRequest& request);

  alerting::Store& store_;
  std::mutex mutex_;
  std::map<std::string, Delivery> waiting_;  // by name in the store
  size_t alerts_waiting_ = 0;
  uint64_t next_number_ = 0;
  std::atomic<size_t> bytes_queued_ = 0;
  os::Queue<std::pair<net::HttpRequest, net::Respond>> requests_{256};
  os::Event arrival_;
  os::Event stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::gateway
