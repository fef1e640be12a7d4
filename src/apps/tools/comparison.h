// Sets a GPU beside its peers, the node's other GPUs of the same model, by one report. Pure functions.
#pragma once

#include <string>
#include <vector>

#include "catalog/thresholds.h"
#include "model/report.h"

namespace gpuwitness::tools {

struct ComparedReading {
  Field field = Field::kPower;
  std::string own;
  std::string peers;  // "1965 to 1980", or "96.00.74, 96.00.89"; empty if none has it
};

// For `explain --gpu`: the readings that tell most about speed and wear.
std::vector<ComparedReading> compare_with_peers(const GpuReport& gpu, const std::vector<GpuReport>& all);

// For `doctor`: what is no fault, but what nobody should accept on a new node. Such as "ECC is off, and on for its
// peers".
std::vector<std::string> oddities_of(const GpuReport& gpu, const std::vector<GpuReport>& all,
                                     const catalog::Thresholds& thresholds);

}  // namespace gpuwitness::tools
