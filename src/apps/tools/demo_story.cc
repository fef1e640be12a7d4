#include "apps/tools/demo_story.h"

#include <fmt/core.h>

#include <cmath>

namespace gpuwitness::tools {
namespace {

constexpr int kDemoGpus = 8;
constexpr int kFailingGpu = 7;
constexpr int kSlowGpu = 2;
// The minutes at which things happen.
constexpr int kClockSetMinute = 2;
constexpr int kHangMinute = 4;
constexpr int kFoundSlowMinute = 14;
constexpr int kClockResetMinute = 17;
constexpr int kLongFrozenMinute = 21;
constexpr int kRebootMinute = 25;
constexpr int kDriverUpMinute = 29;
constexpr int kEndMinute = 32;

Pci demo_address(int gpu) { return {.bus = static_cast<uint8_t>(1 + 0x20 * gpu)}; }

GpuSnapshot make_gpu(int index, int minute, Time at) {
  GpuSnapshot gpu{.pci = demo_address(index),
                  .index = index,
                  .uuid = fmt::format("GPU-de30de30-0000-0000-0000-{:012x}", index),
                  .model = "NVIDIA H100 80GB HBM3"};
  const bool busy = minute < kRebootMinute;
  const bool frozen = index == kFailingGpu && minute >= kHangMinute && busy;
  const double wave = std::sin(1.7 * (frozen ? kHangMinute : minute) + index);
  const auto set = [&](Field field, Reading::Value value) {
    gpu.readings.set(field, Reading::observed(std::move(value), at));
  };
  set(Field::kPower, std::round(100 * (busy ? 610 + 40 * wave : 71 + 2 * wave)) / 100);
  set(Field::kPowerLimit, 700.0);
  set(Field::kTemperature, std::round(busy ? 66 + 3 * wave : 35 + wave));
  set(Field::kSmClock, busy ? 1980.0 : 345.0);
  set(Field::kMaxSmClock, 1980.0);
  set(Field::kThrottleReasons, busy ? std::vector<std::string>() : std::vector<std::string>{"gpu_idle"});
  if (index == kSlowGpu && minute >= kClockSetMinute && minute < kClockResetMinute) {
    set(Field::kPower, std::round(100 * (390 + 25 * wave)) / 100);
    set(Field::kSmClock, 1200.0);
    set(Field::kThrottleReasons, std::vector<std::string>{"applications_clocks_setting"});
  }
  set(Field::kUtilization, busy ? 100.0 : 0.0);
  set(Field::kMemoryUsed, busy ? 71200.0 : 0.0);
  set(Field::kMemoryTotal, 81559.0);
  set(Field::kDriverVersion, "550.163.01");
  set(Field::kComputeCapability, "9.0");
  set(Field::kProcessCount, busy ? 1.0 : 0.0);
  if (busy) gpu.processes = {{4100 + index, "python3", 71190}};
  return gpu;
}

Frame make_frame(int minute, Time at) {
  Frame frame{
      {.at = at, .boot = minute < kRebootMinute ? "first boot" : "second boot", .bus = std::vector<BusDevice>()}};
  const bool driver_up = minute < kRebootMinute || minute >= kDriverUpMinute;
  for (int gpu = 0; gpu < kDemoGpus; ++gpu) {
    frame.bus->push_back({.pci = demo_address(gpu), .driver = driver_up ? "nvidia" : ""});
    if (driver_up) frame.gpus.push_back(make_gpu(gpu, minute, at));
  }
  if (!driver_up) frame.problem = "the driver is not loaded yet";
  if (minute == kHangMinute) {
    frame.kernel_lines = {
        "NVRM: Xid (PCI:0000:e1:00): 119, pid=4107, name=python3, Timeout after 6s of waiting for RPC response from "
        "GPU7 GSP!",
        "NVRM: Xid (PCI:0000:e1:00): 154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"};
  }
  return frame;
}

}  // namespace

DemoStory make_demo_story(Time end) {
  const Time start = end - std::chrono::minutes(kEndMinute);
  const auto at = [&](int minute) { return start + std::chrono::minutes(minute); };
  DemoStory story;
  for (int minute = 0; minute <= kEndMinute; ++minute) story.frames.push_back(make_frame(minute, at(minute)));
  story.scenes = {
      {at(0), "Eight GPUs run a training job.", true},
      {at(kHangMinute),
       "The firmware of GPU 7 hangs. nvidia-smi goes on showing plausible values; only the kernel log knows.\nOn a "
       "real node it would now leave service, which a replay never does.",
       true},
      {at(kFoundSlowMinute),
       "GPU 2 has been slower than its peers for a while. No log says so, and it holds back the job."},
      {at(kLongFrozenMinute),
       "The operator has reset GPU 2's clock. The log has been silent since the hang, which is no recovery.\nGPU 7's "
       "readings have not moved once."},
      {at(kRebootMinute),
       "The operator reboots the node. The driver is not up yet, and a reboot alone is no evidence of repair."},
      {at(kDriverUpMinute + 1), "The driver has loaded. GPU 7 answers, and its readings move.", true},
  };
  return story;
}

}  // namespace gpuwitness::tools
