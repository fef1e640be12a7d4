// The wait between two observations, shared by the threads that observe the GPUs and the host.
#pragma once

#include "platform/os/worker.h"

namespace gpuwitness::gpu {

enum class WakeReason : uint8_t {
  kDue,
  kRequested,  // by Worker::wake()
  kStop,
};

// Blocks until the uptime `due`, or until a request. It never returns before the uptime `earliest`, except to stop, and
// all requests until then count as one. Without a request, the thread wakes once. Only the worker's thread may call it.
WakeReason wait_for_next_observation(os::Worker& worker, Duration due, Duration earliest);

}  // namespace gpuwitness::gpu
