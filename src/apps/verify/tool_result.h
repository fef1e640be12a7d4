// What a load test says of itself. Its exit status is not enough: several exit 0 on a faulty GPU, or without working.
// Pure functions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.h"
#include "catalog/thresholds.h"

namespace gpuwitness::verify {

// In rising order, so that the verdict on a whole is the maximum of its parts.
enum class Verdict : uint8_t { kPassed, kInconclusive, kFailed };
constexpr auto names_of(Verdict) { return name_list("passed", "inconclusive", "failed"); }

struct Finding {
  Verdict verdict = Verdict::kPassed;
  std::string why;  // sanitized; empty for a pass

  // Keeps the worse of the two, and of equals the first.
  void add(Verdict other, std::string_view reason);
};

// A GPU as the tool names it.
struct TestedGpu {
  int index = 0;
  std::string address;  // "0000:31:00", or only the bus, as "0x31"; empty if it gives none
  std::string serial;
  std::string why_not_loaded;  // empty if the tool put it to work
  Finding finding;
};

// A speed that equal GPUs should have alike.
struct Measurement {
  std::string name;
  std::string unit;
  catalog::Threshold threshold;
  std::vector<double> values;   // in the order of the run's GPUs; 0 where there is none
  std::vector<double> margins;  // how far each value may be too low for how it is counted; empty if it is exact
};

// One run of one tool.
struct ToolResult {
  enum class Numbering : uint8_t {
    kCudaPositions,  // `gpus` are all that it saw, in CUDA's order
    kCudaIndexes,    // it was told to take some of those that it saw
    kDriverIndexes,  // as nvidia-smi counts
  };

  std::string tool;
  std::string options;  // those that change its speed
  Numbering numbering = Numbering::kCudaPositions;
  std::vector<TestedGpu> gpus;
  std::vector<std::string> visible_uuids;  // what nvidia-smi lists where the tool ran, which may be a container
  bool names_only_other_hosts = false;     // a container has a name of its own too
  std::vector<Measurement> measurements;
  Finding finding;                 // of what names no GPU
  bool has_wrong_results = false;  // so if it tested only one GPU, that is to blame
};

// The runs of dcgmi, gpu-burn, nccl-tests and nvbandwidth that `output` holds. `host` is this machine's name.
std::vector<ToolResult> read_tool_results(std::string_view output, std::string_view host);

}  // namespace gpuwitness::verify
