#pragma once

#include <unordered_map>
#include <vector>

#include "model/event.h"
#include "model/log_position.h"

namespace gpuwitness::kernel_log {

// Events in log order, and the position just behind them.
class Batch {
 public:
  // This many events keep their own lines. Past them it is a storm.
  static constexpr size_t kKeptWhole = 64;

  // In a storm, an Xid that repeats the code and GPU of an earlier one is only counted, in that one's `times`.
  void add(KernelEvent& event);
  size_t added() const { return added_; }
  // Whether it is a storm, and still small enough to wait for lines that are already in the log.
  bool has_room_in_storm() const { return added_ > events.size() && added_ < 16384 && events.size() < 1024; }

  std::vector<KernelEvent> events;
  uint64_t lost = 0;  // records overwritten before these were read
  LogPosition position;

 private:
  size_t added_ = 0;
  // The place in `events` of the latest Xid of each code and GPU, as far back as their order cannot matter.
  std::unordered_map<uint64_t, size_t> latest_;
};

}  // namespace gpuwitness::kernel_log
