#include "sources/gpu/jetson.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "sources/gpu/nvidia_smi/smi_output.h"

namespace gpuwitness::gpu {
namespace {

using enum Field;

constexpr std::string_view kStatusFile = "var/lib/nvpmodel/status";

// From nvpmodel's files and not from the program, which may need root and can also set the mode.
Reading read_power_mode(const std::string& host_root, Time at) {
  const std::string status = os::read_value(os::join_path(host_root, kStatusFile)).value_or("");
  std::string_view text = after(status, "pmode:");
  const auto mode = consume_integer<int>(text);
  if (!mode) return Reading::unavailable(fmt::format("/{} gives no mode", kStatusFile));
  // The numbers differ from board to board: "< POWER_MODEL ID=2 NAME=MAXN_SUPER >".
  const std::string modes = os::read_value(os::join_path(host_root, "etc/nvpmodel.conf")).value_or("");
  for (std::string_view line : split(modes, "\n")) {
    line = trim(line);
    if (!line.starts_with('<') || !contains(line, "POWER_MODEL ")) continue;
    if (parse_integer<int>(before(after(line, "ID="), " ")) != mode) continue;
    return Reading::observed(sanitize(trim(before(after(line, "NAME="), ">")), 64), at);
  }
  return Reading::observed(fmt::format("mode {}", *mode), at);
}

}  // namespace

bool read_tegrastats(const std::string& line, Time at, Readings& readings) {
  const auto set = [&](Field field, std::optional<double> value, double divisor = 1) {
    if (value && !readings[field].is_observed()) readings[field] = Reading::observed(*value / divisor, at);
  };
  const auto number_after = [&](std::string_view marker) {
    std::string_view text = after(line, marker);
    return consume_decimal(text);
  };
  std::string_view memory = after(line, " RAM ");  // "6185/7620MB", shared with the CPU
  const auto used = consume_decimal(memory);
  if (!used || !consume(memory, "/")) return false;
  set(kMemoryUsed, used);
  set(kMemoryTotal, consume_decimal(memory));

  std::string_view load = before(after(line, " GR3D_FREQ "), " ");  // "0%", "63%@[621]", "@[1000,1000,1000]"
  const auto percent = consume_decimal(load);
  if (consume(load, "%")) set(kUtilization, percent);
  if (consume(load, "@[") || consume(load, "@")) set(kSmClock, consume_decimal(load));

  for (const std::string_view sensor : {" gpu@", " GPU@"}) {
    const auto celsius = number_after(sensor);
    if (celsius > -200) set(kTemperature, celsius);
    if (celsius && celsius <= -200) readings[kTemperature] = Reading::unavailable("the sensor is powered down");
  }
  // The rail that feeds the GPU. The last two also feed other parts.
  for (const std::string_view rail :
       {" VDD_SYS_GPU ", " POM_5V_GPU ", " VDD_GPU ", " GPU ", " VDD_GPU_SOC ", " VDD_CPU_GPU_CV "}) {
    set(kPower, number_after(rail), 1000);
  }
  for (const std::string_view rail : {" VDD_IN ", " POM_5V_IN ", " VIN "}) set(kModulePower, number_after(rail), 1000);
  return true;
}

std::string jetson_model(const std::string& host_root) {
  auto model = os::read_value(os::join_path(host_root, "proc/device-tree/model"));
  if (!model) model = os::read_value(os::join_path(host_root, "sys/firmware/devicetree/base/model"));
  const std::string words = lower(model.value_or(""));
  const bool named = contains(words, "jetson") || contains(words, "orin") || contains(words, "xavier");
  if (!named && !os::exists(os::join_path(host_root, kStatusFile))) return "";
  return sanitize(model.value_or("NVIDIA Jetson"), 100);
}

void observe_jetson(const std::string& model, const Options& options, os::Subprocess& subprocess, Snapshot& snapshot) {
  const auto listed = std::ranges::find_if(snapshot.gpus, [](const GpuSnapshot& gpu) {
    return gpu.pci == kIntegratedGpu || contains(gpu.model, "Thor") || contains(gpu.model, "nvgpu");
  });
  const bool is_listed = listed != snapshot.gpus.end();
  GpuSnapshot& gpu =
      is_listed ? *listed : *snapshot.gpus.insert(snapshot.gpus.begin(), {.pci = kIntegratedGpu, .model = model});
  if (snapshot.gpus.size() == 1) gpu.index = 0;
  gpu.readings[kPowerMode] = read_power_mode(options.host_root, os::now().wall);
  if (!options.probe) return;

  const os::Output output = subprocess.run({"tegrastats", {"tegrastats", "--interval", "200"}, true}, options.timeout);
  if (read_tegrastats(" " + std::string(before(output.out, "\n")) + " ", os::now().wall, gpu.readings)) {
    snapshot.problem.clear();
    return;
  }
  const std::string why = output.end == os::Output::End::kFailed ? output.err : "tegrastats gave no readings";
  for (const Field field : {kPower, kModulePower, kTemperature, kSmClock, kUtilization, kMemoryUsed, kMemoryTotal}) {
    if (!gpu.readings[field].is_observed()) gpu.readings[field] = Reading::unavailable(why);
  }
  if (is_listed) return;
  gpu.probe_status = ProbeStatus::kNotAsked;
  gpu.problem = why;
  if (snapshot.gpus.size() == 1) snapshot.problem = why;
}

}  // namespace gpuwitness::gpu
