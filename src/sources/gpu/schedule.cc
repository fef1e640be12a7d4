#include "sources/gpu/schedule.h"

#include <algorithm>

#include "platform/os/clock.h"

namespace gpuwitness::gpu {

WakeReason wait_for_next_observation(os::Worker& worker, Duration due, Duration earliest) {
  if (!worker.wait(std::max(due, earliest) - os::now().uptime)) return WakeReason::kStop;
  if (!worker.was_woken()) return WakeReason::kDue;
  worker.sleep(earliest - os::now().uptime);
  const bool should_go_on = worker.wait(0ms);  // absorbs the requests that came during the sleep
  return should_go_on ? WakeReason::kRequested : WakeReason::kStop;
}

}  // namespace gpuwitness::gpu
