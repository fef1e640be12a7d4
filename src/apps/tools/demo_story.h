// What `gpuwitness demo` replays: a made-up half hour of an 8-GPU node, with a slow GPU, a firmware hang that freezes
// one GPU's readings, a reboot, and the recovery. Only what happens to the node is scripted; the real agent judges it.
#pragma once

#include <string>
#include <vector>

#include "model/snapshot.h"

namespace gpuwitness::tools {

struct Scene {
  Time at;  // the caption is shown once the agent has judged the frame of this time
  std::string caption;
  bool shows_status = false;  // all of `status`, instead of one line
};

struct DemoStory {
  std::vector<Frame> frames;  // one for each minute
  std::vector<Scene> scenes;
};

// The story's last frame has the time `end`.
DemoStory make_demo_story(Time end);

}  // namespace gpuwitness::tools
