#pragma once

#include <functional>
#include <future>
#include <list>

#include "platform/os/queue.h"

namespace gpuwitness::gateway {

// Runs work that blocks, each piece on a thread of its own, and hands what follows from it back to the owner's thread.
// Only that thread may call it. The destructor waits for the work that is under way, and drops what follows.
class Background {
 public:
  using Sequel = std::function<void()>;

  void start(std::function<Sequel()> work) {
    running_.push_back(std::async(std::launch::async, [this, work = std::move(work)] { sequels_.push(work()); }));
  }

  // Readable when some work has finished.
  int fd() const { return sequels_.fd(); }

  void run_sequels() {
    for (const Sequel& sequel : sequels_.take_all()) sequel();
    for (auto work = running_.begin(); work != running_.end();) {
      const bool has_finished = work->wait_for(std::chrono::seconds(0)) == std::future_status::ready;
      if (has_finished) work->get();  // so that an exception is not lost
      work = has_finished ? running_.erase(work) : std::next(work);
    }
  }

 private:
  os::Queue<Sequel> sequels_{SIZE_MAX / 2};
  std::list<std::future<void>> running_;  // last, as its threads use the queue
};

}  // namespace gpuwitness::gateway
