// The recent past of the GPUs' numbers, kept in memory only. Plain values: nothing here blocks.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "model/report.h"

namespace gpuwitness::outputs {

// One GPU's fresh readings as numbers. A flag is 0 or 1.
class Numbers {
 public:
  explicit Numbers(const GpuReport& gpu);

  std::optional<double> operator[](Field field) const;
  std::optional<double> slowed_by(ThrottleReason reason) const;

  Pci pci;
  std::string uuid;

 private:
  std::array<double, kFieldCount> values_;  // NaN where there is no number
  std::optional<Throttling> throttling_;
};

struct Sample {
  Time at{};
  std::vector<Numbers> gpus;
};
Sample sample_of(const Report& report);

using Samples = std::vector<std::shared_ptr<const Sample>>;  // oldest first
constexpr size_t kSamplesKept = 180;

// What the node's page plots.
std::string samples_json(const Samples& samples);

}  // namespace gpuwitness::outputs
