#pragma once

#include <string>
#include <vector>

#include "model/snapshot.h"

namespace gpuwitness::cli {

struct Scene {
  Time at;  // of the frame after which it is told
  std::string caption;
  bool shows_status = false;
};

// A made-up half hour of an 8-GPU node: a firmware hang with frozen readings, a reboot, the recovery.
// The captions say what happens to the node; what gpuwitness makes of it is not scripted.
struct DemoStory {
  std::vector<Frame> frames;
  std::vector<Scene> scenes;
};
DemoStory make_demo_story(Time start);

}  // namespace gpuwitness::cli
