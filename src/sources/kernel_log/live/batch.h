#pragma once

#include <unordered_map>
#include <vector>

#include "model/event.h"
#include "model/log_position.h"

namespace gpuwitness::kernel_log {

// Events in log order, and the position just after them. Not thread-safe.
class Batch {
 public:
  // The first this many events each keep their own line. More than that is a storm.
  static constexpr size_t kMaxUnmergedEvents = 64;

  // Moves `event` into the batch. In a storm, an Xid with the code and GPU of an earlier event only adds to that
  // event's `times`.
  void add(KernelEvent& event);
  size_t added() const { return added_; }
  // Whether this is a storm, and the batch is still small enough to take more lines before it is delivered.
  bool has_room_in_storm() const { return added_ > events.size() && added_ < 16384 && events.size() < 1024; }

  std::vector<KernelEvent> events;
  uint64_t lost = 0;  // records overwritten before these were read
  LogPosition position;

 private:
  size_t added_ = 0;
  // The index in `events` of the latest Xid of each code and GPU. It is cleared by any event that changes what a later
  // Xid means.
  std::unordered_map<uint64_t, size_t> latest_;
};

}  // namespace gpuwitness::kernel_log
