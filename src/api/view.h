#pragma once

#include <memory>
#include <vector>

#include "core/report.h"

namespace gpuwitness::api {

// All that the routes show, at one moment. The parts are immutable, so a copy is cheap and safe on any thread.
struct View {
  std::shared_ptr<const Report> report;
  std::shared_ptr<const std::vector<Incident>> closed;  // oldest first
  std::shared_ptr<const std::vector<EventRecord>> events;
  std::shared_ptr<const std::vector<Change>> changes;
  std::vector<ChannelStatus> channels;
};

}  // namespace gpuwitness::api
