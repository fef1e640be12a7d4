#include "platform/os/worker.h"

#include <poll.h>

#include <algorithm>
#include <array>

namespace gpuwitness::os {

bool Worker::wait(Duration timeout, int input_fd) {
  std::array<pollfd, 3> polled = {{{stop_.fd(), POLLIN, 0}, {wake_.fd(), POLLIN, 0}, {input_fd, POLLIN, 0}}};
  const auto& [stop, wake, input] = polled;
  ::poll(polled.data(), polled.size(), static_cast<int>(std::clamp<Duration>(timeout, 0ms, 24h).count()));
  was_woken_ = wake.revents != 0;
  if (was_woken_) wake_.consume();
  return stop.revents == 0;
}

bool Worker::sleep(Duration length) const { return !wait_for_input({stop_.fd()}, length); }

}  // namespace gpuwitness::os
