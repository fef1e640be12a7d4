#pragma once

#include <thread>

#include "model/fact_sink.h"
#include "platform/net/url.h"
#include "platform/os/event.h"
#include "sources/cloud/vendors.h"

namespace gpuwitness::cloud {

struct PollOptions {
  Vendor vendor = Vendor::kAws;
  net::Url service;
  std::string instance;
};

// "VENDOR=URL". There is no default address.
Result<PollOptions> parse_poll(std::string_view text, std::string instance);

// Reads a cloud's metadata service on a thread of its own. A failed poll says nothing about notices.
class Poller {
 public:
  Poller(PollOptions options, Duration every, const FactSink& send_fact);
  ~Poller() { stop_.set(); }

 private:
  os::Event stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::cloud
