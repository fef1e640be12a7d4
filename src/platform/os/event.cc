#include "platform/os/event.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <csignal>
#include <thread>
#include <vector>

namespace gpuwitness::os {

Event::Event() : fd_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Event::set() const { ::eventfd_write(fd(), 1); }

bool Event::is_set() const { return wait_for_input({fd()}, 0ms); }

bool Event::consume() const {
  eventfd_t count = 0;
  return ::eventfd_read(fd(), &count) == 0;
}

bool wait_for_input(std::initializer_list<int> fds, Duration timeout) {
  std::vector<pollfd> polled;
  for (const int fd : fds) polled.push_back({fd, POLLIN, 0});
  return ::poll(polled.data(), polled.size(), static_cast<int>(std::clamp<Duration>(timeout, 0ms, 24h).count())) > 0;
}

Fd catch_termination() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return Fd(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

// This thread is not a Worker, because it must outlive every object and must never be joined.
void exit_at_the_latest(Duration grace) {
  std::thread([grace] {
    std::this_thread::sleep_for(grace);
    ::_exit(0);
  }).detach();
}

}  // namespace gpuwitness::os
