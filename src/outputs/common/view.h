#pragma once

#include <memory>
#include <vector>

#include "model/report.h"
#include "outputs/common/samples.h"

namespace gpuwitness::outputs {

// Whose metric names are served as well.
struct Compat {
  bool gpud = false;
  bool dcgm = false;
};

// All that the routes show, at one moment. The parts are immutable, so a copy is cheap and safe on any thread.
struct View {
  std::shared_ptr<const Report> report;
  std::shared_ptr<const std::vector<Incident>> closed;  // oldest first
  std::shared_ptr<const std::vector<EventRecord>> events;
  std::shared_ptr<const std::vector<Change>> changes;
  std::shared_ptr<const Samples> samples;
  std::vector<ChannelStatus> channels;
  Compat compat;
  std::string driver;  // the version last seen, which a hung driver no longer tells
};

}  // namespace gpuwitness::outputs
