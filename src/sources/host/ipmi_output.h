// Parses what ipmitool prints. Pure functions, which any thread may call.
#pragma once

#include <string_view>

#include "model/bmc.h"

namespace gpuwitness::host {

// The output of "sdr elist".
std::vector<BmcSensor> parse_sensors(std::string_view text);
// The output of "sel elist".
std::vector<BmcLogEntry> parse_event_log(std::string_view text);

struct EventLogInfo {
  size_t entries = 0;
  std::string version;  // changes whenever an entry is added or deleted
};
// The output of "sel info"; nothing if it is not that.
std::optional<EventLogInfo> parse_event_log_info(std::string_view text);

}  // namespace gpuwitness::host
