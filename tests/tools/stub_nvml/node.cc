#include "node.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

namespace stub {
namespace {

using nlohmann::json;

// clang-format off
const std::map<std::string, std::string> kIdleH100 = {
    {"name", "NVIDIA H100 80GB HBM3"}, {"compute_cap", "9.0"}, {"persistence_mode", "Enabled"}, {"pstate", "P0"},
    {"gpu_recovery_action", "None"}, {"temperature.gpu", "34"}, {"temperature.memory", "39"},
    {"temperature.gpu.tlimit", "53"}, {"fan.speed", "[N/A]"}, {"power.draw", "71.50"}, {"power.limit", "700.00"},
    {"enforced.power.limit", "700.00"}, {"power.default_limit", "700.00"}, {"clocks.sm", "1980"}, {"clocks.gr", "1980"},
    {"clocks.mem", "2619"}, {"clocks.max.sm", "1980"}, {"clocks.max.mem", "2619"}, {"utilization.gpu", "0"},
    {"utilization.memory", "0"}, {"utilization.encoder", "0"}, {"utilization.decoder", "0"}, {"memory.total", "81559"},
    {"memory.used", "0"}, {"memory.free", "81080"}, {"memory.reserved", "479"},
    {"clocks_throttle_reasons.active", "0x1"}, {"ecc.mode.current", "Enabled"},
    {"ecc.errors.corrected.volatile.total", "0"}, {"ecc.errors.uncorrected.volatile.total", "0"},
    {"ecc.errors.corrected.aggregate.total", "0"}, {"ecc.errors.uncorrected.aggregate.total", "0"},
    {"remapped_rows.correctable", "0"}, {"remapped_rows.uncorrectable", "0"}, {"remapped_rows.pending", "No"},
    {"remapped_rows.failure", "No"}, {"pcie.link.gen.current", "5"}, {"pcie.link.gen.max", "5"},
    {"pcie.link.width.current", "16"}, {"pcie.link.width.max", "16"}, {"fabric.state", "Completed"},
    {"fabric.status", "Success"}, {"mig.mode.current", "Disabled"},
    // These are no query fields: NVML's own numbers for the fabric's health.
    {"fabric_health_mask", "0"}, {"fabric_health_summary", "0"},
};
// clang-format on

json read_scenario() {
  const char* path = std::getenv("FAKE_SMI_SCENARIO");
  return path == nullptr ? json::object() : json::parse(std::ifstream(path));
}

bool lists(const json& scenario, const char* key, int position) {
  const json value = scenario.value(key, json::array());
  return value == true || std::ranges::count(value, json(position)) > 0;
}

// The scenario's entry for one GPU, as in {"set": {"3": ...}}.
json entry(const json& scenario, const char* key, int position) {
  return scenario.value(key, json::object()).value(std::to_string(position), json::array());
}

template <class... Values>
std::string printed(const char* format, Values... values) {
  std::array<char, 96> text{};
  std::snprintf(text.data(), text.size(), format, values...);
  return text.data();
}

std::string text_of(const json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }

Gpu make_gpu(const json& scenario, int position, uint32_t index) {
  Gpu gpu{.position = position, .index = index, .lost = lists(scenario, "lost", position), .cells = kIdleH100};
  gpu.cells["serial"] = std::to_string(1650000000000 + position);
  gpu.cells["vbios_version"] = "96.00.74.00.01";
  gpu.cells["uuid"] = printed("GPU-%08x-0000-0000-0000-%012x", position, position);
  gpu.cells["pci.bus_id"] = printed("00000000:%02X:00.0", 1 + 0x20 * position);
  if (!lists(scenario, "frozen", position)) {
    gpu.cells["power.draw"] = printed("%.2f", 65 + std::random_device()() % 1000 / 100.0);
  }
  if (lists(scenario, "reset_required", position)) {
    gpu.cells["temperature.gpu"] = gpu.cells["clocks.sm"] = "[GPU requires reset]";
    gpu.cells["power.draw"] = "[N/A]";
    gpu.cells["gpu_recovery_action"] = "Reset";
  }
  for (const json& profile : entry(scenario, "mig", position)) {
    gpu.cells["mig.mode.current"] = "Enabled";
    const auto number = static_cast<uint32_t>(gpu.mig_devices.size());
    Gpu& device = gpu.mig_devices.emplace_back(Gpu{.position = position, .index = number});
    device.cells["uuid"] = printed("MIG-%08x-0000-0000-0000-%012x", position, number);
    device.cells["name"] = gpu.cells["name"] + " MIG " + text_of(profile);
  }
  const json changes = entry(scenario, "set", position);
  for (const auto& [field, value] : changes.items()) gpu.cells[field] = text_of(value);
  for (const json& link : entry(scenario, "links_down", position)) gpu.links_down.insert(link.get<uint32_t>());
  for (const json& link : entry(scenario, "links_asleep", position)) gpu.links_asleep.insert(link.get<uint32_t>());
  for (const json& end : entry(scenario, "wiring", position)) gpu.link_ends.push_back({end[0], end[1]});
  for (const json& app : entry(scenario, "apps", position)) {
    gpu.processes.push_back({static_cast<uint32_t>(std::stoul(text_of(app["pid"]))),
                             std::stoul(text_of(app["used_gpu_memory"])), app["process_name"]});
  }
  return gpu;
}

Node make_node() {
  const json scenario = read_scenario();
  Node made{.links = scenario.value("links", 18U)};
  if (scenario.value("fail", "") == "driver_not_loaded") made.start_status = kDriverNotLoaded;
  if (scenario.value("fail", "") == "version_mismatch") made.start_status = kVersionMismatch;
  for (int position = 0; position < scenario.value("count", 8); ++position) {
    if (lists(scenario, "absent", position)) continue;
    made.gpus.push_back(make_gpu(scenario, position, static_cast<uint32_t>(made.gpus.size())));
  }
  return made;
}

struct CallCounter {
  uint64_t calls = 0;

  ~CallCounter() {
    if (const char* path = std::getenv("STUB_NVML_CALLS")) std::ofstream(path, std::ios::app) << calls << '\n';
  }
} counter;

}  // namespace

Node& node() {
  static Node the_node = make_node();
  return the_node;
}

void wait_while_hung(const Gpu& gpu) {
  for (int tries = 0; tries < 2400 && lists(read_scenario(), "hang", gpu.position); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
}

void count_call() { ++counter.calls; }

}  // namespace stub
