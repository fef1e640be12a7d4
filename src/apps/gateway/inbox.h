#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "alerting/store.h"
#include "apps/gateway/alert.h"
#include "platform/net/http.h"
#include "platform/os/queue.h"
#include "platform/os/worker.h"

namespace gpuwitness::gateway {

// Parses and stores webhooks on a thread of its own, and answers 200 once they are on disk. They wait there until the
// gateway's main thread takes them, across a restart too.
//
// Thread-safe. It holds requests that are not yet answered, so it must be destroyed before the HTTP server.
class Inbox {
 public:
  static constexpr std::string_view kPrefix = "inbox/";  // of a webhook's name in the store

  explicit Inbox(alerting::Store& store);

  // For /alertmanager and /nightingale. It never blocks.
  void receive(const net::HttpRequest& request, const net::Respond& respond);

  // In order of arrival. `edits` gets their removal from the store, to be written together with what came of them.
  std::vector<Delivery> take_all(alerting::Store::Edits& edits);
  // Readable when one has arrived since take_all().
  int fd() const { return arrived_.fd(); }

  // Counts of webhooks, for the metrics.
  std::atomic<uint64_t> accepted = 0;
  std::atomic<uint64_t> refused = 0;

 private:
  void answer_requests();
  net::HttpResponse store(const net::HttpRequest& request);
  bool is_full();

  alerting::Store& store_;
  os::Queue<std::pair<net::HttpRequest, net::Respond>> requests_{256};
  std::atomic<size_t> bytes_queued_ = 0;  // in `requests_`
  uint64_t next_number_ = 0;              // only the worker's thread uses it

  std::mutex mutex_;                         // guards the next two
  std::map<std::string, Delivery> waiting_;  // by name in the store
  size_t alerts_waiting_ = 0;
  os::Event arrived_;

  os::Worker worker_;
};

}  // namespace gpuwitness::gateway
