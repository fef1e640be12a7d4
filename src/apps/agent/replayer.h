#pragma once

#include <functional>

#include "model/facts.h"
#include "platform/os/worker.h"
#include "sources/gpu/recording.h"

namespace gpuwitness::agent {

// Gives its frames to the sink, in order, until the sink returns false.
using FrameSource = std::function<void(const gpu::FrameSink&)>;

// Plays frames in place of the hardware and the kernel log, on a thread of its own. Frames follow each other
// after `interval`, or sooner if they were recorded so, and each carries its recorded time: an hour's recording
// is judged as an hour.
class Replayer {
 public:
  using Sink = std::function<void(std::vector<Fact>, Moment)>;

  // To play the source again and again.
  struct Repeat {
    Duration pause;
    std::function<void()> start_over;  // called after each pause, on the replayer's thread
  };

  // With `stands_for_log`, it also reports the boots and the log's end. `sink` is called on the replayer's thread.
  Replayer(FrameSource source, Duration interval, bool stands_for_log, Sink sink, std::optional<Repeat> repeat);

 private:
  void play(const FrameSource& source, Duration interval, bool stands_for_log, const Sink& sink) const;

  os::Worker worker_;
};

}  // namespace gpuwitness::agent
