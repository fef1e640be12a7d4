// How a device plugin names the shares of a GPU. NVIDIA's, Alibaba's and ours spell them alike.
#pragma once

#include <string_view>

#include "base/text.h"

namespace gpuwitness::workloads {

constexpr std::string_view kMemoryResource = "aliyun.com/gpu-mem";  // a GPU's memory, in units of 1 GiB
constexpr std::string_view kReplicaMark = "::";                     // UUID::3 is a time-sliced share
constexpr std::string_view kUnitMark = "-_-";                       // UUID-_-3 is a unit of memory

// The UUID in a device's id, without the number of its share.
inline std::string_view uuid_in(std::string_view id) { return before(before(id, kReplicaMark), kUnitMark); }

}  // namespace gpuwitness::workloads
