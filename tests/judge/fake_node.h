// A node's life as facts, for the tests of health. Lines go through the real parser.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "base/json.h"
#include "health/engine.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness {

inline Pci address(int gpu) { return {.bus = static_cast<uint8_t>(0x10 + gpu)}; }

inline std::string xid(int gpu, int code, std::string_view text = "Ch 00000008") {
  return fmt::format("NVRM: Xid (PCI:0000:{:02x}:00): {}, {}", address(gpu).bus, code, text);
}

inline std::string recovery(int gpu, int from, int to) {
  return xid(gpu, 154, fmt::format("GPU recovery action changed from 0x{:x} (A) to 0x{:x} (B)", from, to));
}

constexpr std::string_view kDriverLoads = "NVRM: loading NVIDIA UNIX x86_64 Kernel Module  550.54.15";
constexpr std::string_view kFatalSxid =
    "nvidia-nvswitch0: SXid (PCI:0000:80:00.0): 20034, Fatal, Link 48 LTSSM Fault Up";

class FakeNode {
 public:
  explicit FakeNode(int count = 3) {
    bus.emplace();
    for (int gpu = 0; gpu < count; ++gpu) plug(gpu, fmt::format("GPU-{}", gpu));
    tell(Boot{"boot-0"});
  }

  // An installed agent that has seen every GPU answer.
  static FakeNode running(int count = 3) {
    FakeNode node(count);
    node.observe();
    return node;
  }

  void plug(int gpu, std::string uuid) {
    unplug(gpu);
    bus->push_back({.pci = address(gpu), .driver = "nvidia"});
    gpus.push_back({.pci = address(gpu), .index = gpu, .uuid = std::move(uuid), .model = "H100"});
  }
  void silence(int gpu) {
    std::erase_if(gpus, [&](const GpuSnapshot& one) { return one.pci == address(gpu); });
  }
  void unplug(int gpu) {
    silence(gpu);
    std::erase_if(*bus, [&](const BusDevice& one) { return one.pci == address(gpu); });
  }
  GpuSnapshot& card(int gpu) { return *std::ranges::find(gpus, address(gpu), &GpuSnapshot::pci); }
  BusDevice& device(int gpu) { return *std::ranges::find(*bus, address(gpu), &BusDevice::pci); }
  void set(int gpu, Field field, Reading::Value value) {
    card(gpu).readings.set(field, Reading::observed(std::move(value), now.wall));
  }

  Result<CommandReply> tell(const Fact& fact) {
    now = now + 10ms;
    return health::apply(state, settings, fact, now, changes);
  }

  void log(std::string_view text, const std::function<void(KernelEvent&)>& edit = {}) {
    parser_.parse(text, [&](KernelEvent& event, const kernel_log::Place&) {
      event.at = now;
      event.origin = ++records_;
      if (edit) edit(event);
      std::ignore = tell(event);
    });
  }
  void inject(std::string_view text) { log(fmt::format("12,1,1,-;{}", text)); }

  Snapshot snapshot() const {
    return {.at = now.wall, .started = now.uptime, .boot = state.boot, .bus = bus, .gpus = gpus};
  }
  void reach_log_end() { std::ignore = tell(LogEnd{now.uptime}); }
  // One round as the agent does it: a snapshot, then the log to its end.
  void observe(int times = 1) {
    for (int i = 0; i < times; ++i) {
      std::ignore = tell(snapshot());
      reach_log_end();
    }
  }
  void wait(Duration time) {
    now = now + time;
    observe();
  }

  // Through the stored form, so that every such test also shows that nothing needed is lost.
  void restart_agent() { state = from_json_text<health::State>(to_json_text(state)).value(); }
  void reboot() {
    restart_agent();
    now = {now.wall + 5min, 30s};
    std::ignore = tell(Boot{fmt::format("boot-{}", ++boots_)});
  }

  Report report() const { return health::make_report(state, settings, now); }
  GpuReport gpu(int gpu) const { return *find_gpu(report(), address(gpu).text()).value(); }
  Incident only_incident() const {
    const auto incidents = report().incidents;
    EXPECT_EQ(incidents.size(), 1);
    return incidents.at(0);
  }
  // Such as "Xid 119@1 missing@2"; the number is the GPU's, and "node" stands for no address.
  std::string open() const { return list(report().incidents); }
  // Such as "Xid 119@1:reboot".
  std::string closed() const { return list(changes.closed); }
  // A letter per GPU: y or n.
  std::string in_service() const {
    std::string letters;
    for (const GpuReport& one : report().gpus) letters += one.in_service ? 'y' : 'n';
    return letters;
  }

  health::Settings settings;
  health::State state;
  health::Changes changes;
  Moment now{Time(1780000000s), 1h};
  std::optional<std::vector<BusDevice>> bus;
  std::vector<GpuSnapshot> gpus;

 private:
  static std::string list(const std::vector<Incident>& incidents) {
    std::string text;
    for (const Incident& one : incidents) {
      text += fmt::format("{}{}{}@{}", text.empty() ? "" : " ", one.drill ? "drill " : "", title(one.kind, one.code),
                          one.pci ? std::to_string(one.pci->bus - 0x10) : "node");
      if (one.closed_by) text += fmt::format(":{}", name(*one.closed_by));
    }
    return text;
  }

  kernel_log::Parser parser_;
  uint64_t records_ = 0;
  int boots_ = 0;
};

}  // namespace gpuwitness
