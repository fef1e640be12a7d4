#pragma once

#include <thread>

#include "notice/vendors.h"
#include "os/url.h"
#include "outlet/link.h"

namespace gpuwitness::notice {

struct PollOptions {
  Vendor vendor = Vendor::kAws;
  os::Url service;
  std::string instance;
};

// "VENDOR=URL". There is no default address.
Result<PollOptions> parse_poll(std::string_view text, std::string instance);

// Reads a cloud's metadata service on a thread of its own. A failed poll says nothing about notices.
class Poller {
 public:
  Poller(PollOptions options, Duration every, const outlet::Tell& tell);
  ~Poller() { stop_.raise(); }

 private:
  os::Signal stop_;
  std::jthread thread_;
};

}  // namespace gpuwitness::notice
