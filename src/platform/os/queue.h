#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "platform/os/event.h"

namespace gpuwitness::os {

// A bounded queue from many threads to one, which waits for fd() to become readable. Thread-safe.
template <class T>
class Queue {
 public:
  explicit Queue(size_t capacity) : capacity_(capacity) {}

  // Blocks until there is room. After close() the item is dropped.
  void push(T item) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return closed_ || items_.size() < capacity_; });
    if (!closed_) add(std::move(item));
  }

  // Never blocks. It may use a reserve that push() leaves alone, and returns false when that is full too.
  bool try_push(T item) {
    const std::lock_guard lock(mutex_);
    if (closed_ || items_.size() >= capacity_ + kReserve) return false;
    add(std::move(item));
    return true;
  }

  // Removes and returns all items. It never blocks.
  std::vector<T> take_all() {
    const std::lock_guard lock(mutex_);
    filled_.consume();
    has_room_.notify_all();
    return std::exchange(items_, {});
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    has_room_.notify_all();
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
  std::condition_variable has_room_;
  std::vector<T> items_;
  bool closed_ = false;
  Event filled_;
};

}  // namespace gpuwitness::os
