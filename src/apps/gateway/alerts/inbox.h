#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <unordered_set>

#include "alerting/store.h"
#include "apps/gateway/alerts/alert.h"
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

  // `channels` are the names that ?to= may give.
  Inbox(alerting::Store& store, ClusterLabels cluster_labels, std::vector<std::string> channels);

  // For /alertmanager and /nightingale. It never blocks.
  void receive(const net::HttpRequest& request, const net::Respond& respond);

  // In order of arrival. `edits` gets their removal from the store, to be written together with what came of them.
  std::vector<Delivery> take_all(alerting::Store::Edits& edits);
  // Readable when one has arrived since take_all().
  int fd() const { return arrived_.fd(); }

  // Says which alerts the gateway tracks now. A webhook is refused if its others would make them too many.
  void set_open_keys(const std::vector<std::string_view>& keys);

  // For the metrics.
  std::atomic<uint64_t> alerts_without_room = 0;
  std::atomic<uint64_t> accepted = 0;
  std::atomic<uint64_t> refused = 0;

 private:
  void answer_requests();
  net::HttpResponse store(const net::HttpRequest& request);
  Result<Delivery> parse(const net::HttpRequest& request) const;
  bool is_full();
  size_t take_out_what_has_no_room(Delivery& delivery);

  alerting::Store& store_;
  const ClusterLabels cluster_labels_;
  const std::vector<std::string> channels_;
  os::Queue<std::pair<net::HttpRequest, net::Respond>> requests_{256};
  std::atomic<size_t> bytes_queued_ = 0;  // in `requests_`
  uint64_t next_number_ = 0;              // only the worker's thread uses it

  std::mutex mutex_;                         // guards the next four
  std::map<std::string, Delivery> waiting_;  // by name in the store
  size_t alerts_waiting_ = 0;
  // Hashes of keys: of the alerts that are tracked, and of the others that have been accepted since take_all().
  std::unordered_set<uint64_t> open_keys_;
  std::unordered_set<uint64_t> new_keys_;
  os::Event arrived_;

  os::Worker worker_;
};

}  // namespace gpuwitness::gateway
