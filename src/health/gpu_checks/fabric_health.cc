// From Blackwell on, a GPU says how healthy its NVLink fabric is, apart from whether it has joined the fabric.
#include "base/text.h"
#include "health/gpu_checks/rules.h"

namespace gpuwitness::health {
namespace {

// The words that are no fault. Any other is one, as later drivers add more.
struct Sign {
  Field field;
  std::array<std::string_view, 3> sound;
};
constexpr Sign kSigns[] = {
    {Field::kFabricHealth, {"healthy"}},
    {Field::kFabricBandwidth, {"full", "false", "no"}},
    {Field::kFabricRouteUnhealthy, {"false", "no"}},
    {Field::kFabricMisconfiguration, {"none", "false", "no"}},
};

}  // namespace

Verdict judge_fabric_health(const GpuView& gpu) {
  // While the GPU registers, judge_fabric_manager is in charge.
  if (gpu.readings.text(Field::kFabricState) != "Completed") return Verdict::unsettled();
  Fault fault{.remedy =
                  "Read the fabric manager's log, and check the NVSwitch trays and their cables. Restart the "
                  "fabric manager once they are repaired.",
              .closes_when = "the GPU reports a healthy fabric",
              .debounce = true};
  std::vector<std::string> evidence;
  for (const Sign& sign : kSigns) {
    const std::string word = lower(gpu.readings.text(sign.field).value_or(""));
    if (word.empty() || word == "not supported" || std::ranges::count(sign.sound, word) > 0) continue;
    const bool only_slow = sign.field == Field::kFabricBandwidth || word.starts_with("limited");
    if (!only_slow) fault.severity = Health::kUnhealthy;
    fault.evidence_fields.push_back(sign.field);
    evidence.push_back(fmt::format("{}: {}", name(sign.field), to_string(gpu.readings[sign.field])));
  }
  if (evidence.empty()) return Verdict::clear();
  fault.summary = fault.severity == Health::kUnhealthy ? "The GPU's NVLink fabric is unhealthy"
                                                       : "The GPU's NVLink fabric has less than its full bandwidth";
  fault.evidence = join(evidence, "; ");
  return Verdict::fault(std::move(fault));
}

}  // namespace gpuwitness::health
