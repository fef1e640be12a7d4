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

// The name under which this machine reported before.
struct FormerName {
  std::string name;
  Time changed_at{};
};

// A public reader is on another machine, and has no token.
enum class Reader : uint8_t { kTrusted, kPublic };

// All that an output may show, at one moment: the report and the recent past. The parts are immutable, so a copy is
// cheap and safe on any thread. Lists are oldest first, and one that has not changed keeps its pointer.
struct View {
  std::shared_ptr<const Report> report;
  std::shared_ptr<const std::vector<Incident>> closed;
  std::shared_ptr<const std::vector<EventRecord>> events;
  std::shared_ptr<const std::vector<Change>> changes;
  std::shared_ptr<const Samples> samples;
  std::vector<ChannelStatus> channels;  // filled in only for an HTTP request
  Reader reader = Reader::kTrusted;     // likewise
  Compat compat;
  std::string driver;                     // the version last seen, as a hung driver no longer reports one
  std::optional<FormerName> former_name;  // filled in only for an HTTP request
};

}  // namespace gpuwitness::outputs
