// The host has run out of something. Each fault ends only well below the level that began it, so that it does not flap.
#include "base/text.h"
#include "health/host_checks/host_view.h"

namespace gpuwitness::health {
namespace {

enum class Pressure : uint8_t { kLow, kBetween, kHigh };

Pressure pressure_of(bool is_high, bool is_low) {
  if (is_high) return Pressure::kHigh;
  return is_low ? Pressure::kLow : Pressure::kBetween;
}

Rulings rule_on_pressure(Kind kind, Pressure pressure, catalog::Reason reason, std::string evidence) {
  Ruling ruling{{kind, std::nullopt, "exhausted"}, Verdict::unsettled()};
  if (pressure == Pressure::kLow) ruling.verdict = Verdict::clear();
  if (pressure == Pressure::kHigh)
    ruling.verdict = Verdict::fault({.reason = reason, .evidence = std::move(evidence), .debounce = true});
  return std::vector{ruling};
}

}  // namespace

// A training job keeps every CPU busy, which is no fault.
Rulings judge_cpu(HostView& view) {
  if (!view.host.load) return std::nullopt;
  const auto [load, cpus] = *view.host.load;
  return rule_on_pressure(Kind::kCpu, pressure_of(load >= 4 * cpus, load < 3 * cpus), "cpu",
                          fmt::format("the 15-minute load is {} on {} CPUs", load, cpus));
}

Rulings judge_memory(HostView& view) {
  if (!view.host.available) return std::nullopt;
  const auto [available, total] = *view.host.available;
  return rule_on_pressure(Kind::kHostMemory, pressure_of(available < 0.02 * total, available >= 0.04 * total),
                          "host_memory_low",
                          fmt::format("{:.1f} of {:.1f} GiB are available", available / kGib, total / kGib));
}

Rulings judge_open_files(HostView& view) {
  if (!view.host.open_files) return std::nullopt;
  const auto [open, limit] = *view.host.open_files;
  return rule_on_pressure(Kind::kOpenFiles, pressure_of(open >= 0.9 * limit, open < 0.8 * limit), "open_files",
                          fmt::format("{} of {} are in use", open, limit));
}

}  // namespace gpuwitness::health
