#pragma once

#include <cstdint>

#include "base/enum_names.h"

namespace gpuwitness::gpu {

// The calls that the program makes to nvidia-smi. smi_command.cc has their command lines.
enum class SmiQuery : uint8_t {
  kFieldList,
  kGpus,  // the main query, made for every snapshot
  kProcesses,
  kRemappedRows,
  kNvlinks,
  kList,
  kTopology,
  kNvlinkPeers,
  kNvlinkErrors,
  kPcieTraffic,
  kActivity,
  kEverything,
};
// For messages.
constexpr auto names_of(SmiQuery) {
  return name_list("field list", "GPUs", "processes", "remapped rows", "NVLinks", "MIG devices", "topology",
                   "NVLink peers", "NVLink errors", "PCIe traffic", "activity", "full report");
}

}  // namespace gpuwitness::gpu
