// Judges what nvidia-smi printed, with the agent's own rules. Nothing blocks, and any thread may call these functions.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "apps/scan/finding.h"
#include "catalog/policy.h"
#include "model/snapshot.h"

namespace gpuwitness::scan {

// Each line that begins nvidia-smi's output or is one of its failure messages has one of these; see Prefilter.
std::vector<std::string_view> driver_answer_needles();

// What the agent would find if it got these readings as often as its rules need.
std::vector<Finding> judge_readings(std::vector<GpuSnapshot> gpus, const catalog::Policy& policy);

// Nothing unless the line is one of nvidia-smi's failure messages. An error for one that says nothing about the GPUs,
// such as a lack of permission.
Result<std::optional<Finding>> judge_failure_message(std::string_view line);

// The finding "nvidia-smi gets no answer", with Secure Boot as its cause. Any other finding stays as it is.
void blame_secure_boot(Finding& finding);

}  // namespace gpuwitness::scan
