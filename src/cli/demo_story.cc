#include "cli/demo_story.h"

#include <fmt/core.h>

#include <cmath>

namespace gpuwitness::cli {
namespace {

using enum Field;

constexpr int kGpus = 8;
constexpr int kVictim = 7;
// In minutes.
constexpr int kHang = 4;
constexpr int kLongFrozen = 21;
constexpr int kReboot = 25;
constexpr int kDriverUp = 29;
constexpr int kEnd = 32;

Pci address(int gpu) { return {.bus = static_cast<uint8_t>(1 + 0x20 * gpu)}; }

GpuSnapshot make_gpu(int index, int minute, Time at) {
  GpuSnapshot gpu{.pci = address(index),
                  .index = index,
                  .uuid = fmt::format("GPU-de30de30-0000-0000-0000-{:012x}", index),
                  .model = "NVIDIA H100 80GB HBM3"};
  const bool busy = minute < kReboot;
  const bool frozen = index == kVictim && minute >= kHang && busy;
  const double wave = std::sin(1.7 * (frozen ? kHang : minute) + index);
  const auto set = [&](Field field, Reading::Value value) {
    gpu.readings.set(field, Reading::observed(std::move(value), at));
  };
  set(kPower, std::round(100 * (busy ? 610 + 40 * wave : 71 + 2 * wave)) / 100);
  set(kPowerLimit, 700.0);
  set(kTemperature, std::round(busy ? 66 + 3 * wave : 35 + wave));
  set(kSmClock, busy ? 1980.0 : 345.0);
  set(kMaxSmClock, 1980.0);
  set(kThrottleReasons, busy ? std::vector<std::string>() : std::vector<std::string>{"gpu_idle"});
  set(kUtilization, busy ? 100.0 : 0.0);
  set(kMemoryUsed, busy ? 71200.0 : 0.0);
  set(kMemoryTotal, 81559.0);
  set(kDriverVersion, "550.163.01");
  set(kComputeCapability, "9.0");
  set(kProcessCount, busy ? 1.0 : 0.0);
  if (busy) gpu.processes = {{4100 + index, "python3", 71190}};
  return gpu;
}

Frame make_frame(int minute, Time at) {
  Frame frame{{.at = at, .boot = minute < kReboot ? "first boot" : "second boot", .bus = std::vector<BusDevice>()}};
  const bool driver_up = minute < kReboot || minute >= kDriverUp;
  for (int gpu = 0; gpu < kGpus; ++gpu) {
    frame.bus->push_back({.pci = address(gpu), .driver = driver_up ? "nvidia" : ""});
    if (driver_up) frame.gpus.push_back(make_gpu(gpu, minute, at));
  }
  if (!driver_up) frame.problem = "the driver is not loaded yet";
  if (minute == kHang) {
    frame.kernel_lines = {
        "NVRM: Xid (PCI:0000:e1:00): 119, pid=4107, name=python3, Timeout after 6s of waiting for RPC response from "
        "GPU7 GSP!",
        "NVRM: Xid (PCI:0000:e1:00): 154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"};
  }
  return frame;
}

}  // namespace

DemoStory make_demo_story(Time start) {
  const auto at = [&](int minute) { return start + std::chrono::minutes(minute); };
  DemoStory story;
  for (int minute = 0; minute <= kEnd; ++minute) story.frames.push_back(make_frame(minute, at(minute)));
  story.scenes = {
      {at(0), "Eight GPUs run a training job.", true},
      {at(kHang),
       "The firmware of GPU 7 hangs. nvidia-smi goes on showing plausible values; only the kernel log knows.\nOn a "
       "real node it would now leave service, which a replay never does.",
       true},
      {at(kLongFrozen),
       "The log has been silent ever since, which is no recovery. GPU 7's readings have not moved once."},
      {at(kReboot),
       "The operator reboots the node. The driver is not up yet, and a reboot alone is no evidence of repair."},
      {at(kDriverUp + 1), "The driver has loaded. GPU 7 answers, and its readings move.", true},
  };
  return story;
}

}  // namespace gpuwitness::cli
