#include "outputs/http/reading_metrics.h"

#include <set>

namespace gpuwitness::http {
namespace {

struct LabelledReadings {
  std::string pci;
  const Readings* readings;
};

double in_base_unit(double value, FieldInfo::Unit unit) {
  using enum FieldInfo::Unit;
  switch (unit) {
    case kPercent:
      return value / 100;
    case kMegahertz:
    case kMegabytesPerSecond:
      return value * 1e6;
    case kMebibytes:
      return value * (1 << 20);
    case kNoUnit:
    case kWatts:
    case kCelsius:
      break;
  }
  return value;
}

void write_reading(net::Exposition& out, Field field, const std::vector<LabelledReadings>& gpus) {
  const FieldInfo& info = field_info(field);
  if (info.metric.empty()) return;
  out.family(info.metric, info.metric.ends_with("_total") ? "counter" : "gauge", info.help);
  for (const auto& [pci, readings] : gpus) {
    if (const auto number = readings->number(field)) out.sample({{"pci", pci}}, in_base_unit(*number, info.unit));
    if (const auto flag = readings->flag(field)) out.sample({{"pci", pci}}, *flag ? 1 : 0);
  }
}

void write_throttle_reasons(net::Exposition& out, const std::string& pci, const Readings& readings) {
  const auto throttling = readings.throttling();
  if (!throttling) return;
  const std::vector<std::string> active = readings.throttle_reasons();
  for (const std::string& reason : std::set(active.begin(), active.end())) {
    out.sample({{"pci", pci}, {"reason", reason}}, 1);
  }
  // The reasons that people graph have a series even while they do not apply, so that the graph has no gaps.
  for (const ThrottleReasonInfo& known : known_throttle_reasons()) {
    const bool is_graphed = known.is_slowdown || known.reason == ThrottleReason::kPowerCap;
    if (is_graphed && !throttling->has(known.reason)) out.sample({{"pci", pci}, {"reason", known.name}}, 0);
  }
}

}  // namespace

void write_readings(net::Exposition& out, const Report& report) {
  std::vector<LabelledReadings> gpus;
  gpus.reserve(report.gpus.size());
  for (const GpuReport& gpu : report.gpus) gpus.push_back({gpu.pci.text(), &gpu.readings});

  for (const Field field : kAllFields) write_reading(out, field, gpus);

  out.family("gpuwitness_gpu_throttle_reason", "gauge", "1 while this reason holds the clock down.");
  for (const auto& [pci, readings] : gpus) write_throttle_reasons(out, pci, *readings);
}

}  // namespace gpuwitness::http
