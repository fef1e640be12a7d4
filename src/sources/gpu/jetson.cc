#include "sources/gpu/jetson.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"

namespace gpuwitness::gpu {
namespace {

constexpr std::string_view kStatusFile = "var/lib/nvpmodel/status";
// A sensor that is powered down shows a temperature below this.
constexpr double kPoweredDownCelsius = -200;

// Reads nvpmodel's files instead of running it, as it may need root and can also set the mode.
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

bool is_integrated(const GpuSnapshot& gpu) {
  return gpu.pci == kIntegratedGpu || contains(gpu.model, "Thor") || contains(gpu.model, "nvgpu");
}

void mark_tegrastats_readings_unavailable(const std::string& why, Readings& readings) {
  using enum Field;
  for (const Field field : {kPower, kModulePower, kTemperature, kSmClock, kUtilization, kMemoryUsed, kMemoryTotal}) {
    if (!readings[field].is_observed()) readings.set(field, Reading::unavailable(why));
  }
}

}  // namespace

bool read_tegrastats(const std::string& line, Time at, Readings& readings) {
  using enum Field;
  const auto set = [&](Field field, std::optional<double> value, double divisor = 1) {
    if (value && !readings[field].is_observed()) readings.set(field, Reading::observed(*value / divisor, at));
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
    if (!celsius) continue;
    if (*celsius > kPoweredDownCelsius) {
      set(kTemperature, celsius);
    } else {
      readings.set(kTemperature, Reading::unavailable("the sensor is powered down"));
    }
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

void JetsonProbe::observe(bool /*thorough*/, Snapshot& snapshot) {
  auto gpu = std::ranges::find_if(snapshot.gpus, is_integrated);
  const bool was_listed = gpu != snapshot.gpus.end();
  if (!was_listed) gpu = snapshot.gpus.insert(snapshot.gpus.begin(), {.pci = kIntegratedGpu, .model = model_});
  const bool is_only_gpu = snapshot.gpus.size() == 1;
  if (is_only_gpu) gpu->index = 0;
  gpu->readings.set(Field::kPowerMode, read_power_mode(options_.host_root, os::now().wall));
  if (!options_.probe) return;

  const Result<> read = run_tegrastats(gpu->readings);
  if (read) {
    snapshot.set_problem({});
    return;
  }
  const std::string& why = read.error().message;
  mark_tegrastats_readings_unavailable(why, gpu->readings);
  if (was_listed) return;
  gpu->probe_status = ProbeStatus::kNotAsked;
  gpu->problem = why;
  if (is_only_gpu) snapshot.set_problem({why, ErrorCode::kTegrastatsFailed});
}

Result<> JetsonProbe::run_tegrastats(Readings& readings) {
  const os::Job job{
      .target = "tegrastats", .argv = {"tegrastats", "--interval", "200"}, .one_line = true, .logs_arguments = true};
  const os::Output output = subprocess_.run(job, options_.timeout);
  if (read_tegrastats(fmt::format(" {} ", before(output.out, "\n")), os::now().wall, readings)) return {};
  if (output.end == os::Output::End::kFailed) return fail("{}", output.err);
  return fail("tegrastats gave no readings");
}

}  // namespace gpuwitness::gpu
