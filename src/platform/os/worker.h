#pragma once

#include <functional>
#include <thread>

#include "base/time.h"
#include "platform/os/event.h"

namespace gpuwitness::os {

// One background thread, with a way to wake it and a way to stop it.
//
// The destructor stops the thread and waits for it. So declare a Worker as the last member of its owner: it is then
// destroyed first, while all that its thread uses still exists.
//
//   worker_.start([this] {
//     do { poll(); } while (worker_.wait(interval_));
//   });
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { stop_.set(); }

  // Runs `body` on the new thread. Call it once, when the owner is fully constructed.
  void start(std::function<void()> body) { thread_ = std::jthread(std::move(body)); }

  // Ends the thread's current or next wait(). Any thread may call it, and it never blocks.
  void wake() const { wake_.set(); }

  // The rest is for the worker's own thread.

  // Blocks until wake(), until `input_fd` can be read, or for `timeout`. False once the thread should return.
  bool wait(Duration timeout, int input_fd = -1);
  // As wait(), but wake() does not end it and stays pending.
  bool sleep(Duration length) const;
  // Whether wake() ended the latest wait().
  bool was_woken() const { return was_woken_; }

  bool should_stop() const { return stop_.is_set(); }
  // Readable once the thread should return, for calls that wait on descriptors of their own.
  int stop_fd() const { return stop_.fd(); }

 private:
  Event stop_;
  Event wake_;
  bool was_woken_ = false;
  std::jthread thread_;  // last, so that it is joined before the events close
};

}  // namespace gpuwitness::os
