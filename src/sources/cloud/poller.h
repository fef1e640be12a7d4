#pragma once

#include "model/fact_sink.h"
#include "platform/net/url.h"
#include "platform/os/worker.h"
#include "sources/cloud/vendors.h"

namespace gpuwitness::cloud {

struct PollOptions {
  Vendor vendor = Vendor::kAws;
  net::Url service;
  std::string instance;
};

// Parses "VENDOR=URL". There is no default address.
Result<PollOptions> parse_poll(std::string_view text, std::string instance);

// Reads a cloud's metadata service on a thread of its own. `send_fact` is called on that thread.
// A failed poll is reported as the status of the source, and opens or closes no notice.
// The destructor waits for a request that is in progress.
class Poller {
 public:
  Poller(PollOptions options, Duration every, const FactSink& send_fact);

 private:
  os::Worker worker_;
};

}  // namespace gpuwitness::cloud
