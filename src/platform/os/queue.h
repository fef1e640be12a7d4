#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "platform/os/event.h"

namespace gpuwitness::os {

// A bounded queue from many threads to one, which waits on `fd()`.
template <class T>
class Queue {
 public:
  explicit Queue(size_t capacity) : capacity_(capacity) {}

  // Waits for room. After close() the item is dropped.
  void push(T item) {
    std::unique_lock lock(mutex_);
    room_.wait(lock, [&] { return closed_ || items_.size() < capacity_; });
    if (!closed_) add(std::move(item));
  }

  // Never waits. It may use a reserve that push() leaves alone, and returns false when that is full too.
  bool try_push(T item) {
    const std::lock_guard lock(mutex_);
    if (closed_ || items_.size() >= capacity_ + kReserve) return false;
    add(std::move(item));
    return true;
  }

  std::vector<T> take_all() {
    const std::lock_guard lock(mutex_);
    filled_.consume();
    room_.notify_all();
    return std::exchange(items_, {});
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    room_.notify_all();
  }

  int fd() const { return filled_.fd(); }

 private:
  static constexpr size_t kReserve = 64;

  void add(T item) {
    items_.push_back(std::move(item));
    filled_.set();
  }

  const size_t capacity_;
  std::mutex mutex_;
  std::condition_variable room_;
  std::vector<T> items_;
  bool closed_ = false;
  Event filled_;
};

}  // namespace gpuwitness::os
