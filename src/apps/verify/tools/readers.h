// One reader for each tool, and what they share. A reader adds nothing if the output is not its tool's.
#pragma once

#include "apps/verify/tool_result.h"
#include "base/json_codec.h"

namespace gpuwitness::verify {

constexpr size_t kMaxTestedGpus = 256;
constexpr size_t kMaxToolRuns = 256;

void read_dcgmi(std::string_view output, std::vector<ToolResult>& results);
void read_gpu_burn(std::string_view output, std::vector<ToolResult>& results);
void read_nccl_tests(std::string_view output, std::string_view host, std::vector<ToolResult>& results);
void read_nvbandwidth(std::string_view output, std::vector<ToolResult>& results);

// Split at carriage returns too, with which a tool repaints its progress.
std::vector<std::string_view> lines_of(std::string_view output);

// Calls `read` for each JSON object, amid other text, whose first key is `key`. `read` may throw where the JSON has
// another shape. Such an object, or one that is cut off, gives an inconclusive result.
void read_json_runs(std::string_view output, std::string_view key, const std::string& tool,
                    void (*read)(const Json&, ToolResult&), std::vector<ToolResult>& results);

// A CUDA error that a wrong call or a busy GPU causes is inconclusive, and any other a failure.
Verdict verdict_on_cuda_error(std::string_view line);

// The one with this index, which is added if it is new. Null if there is no room.
TestedGpu* tested_gpu(ToolResult& result, int index);

}  // namespace gpuwitness::verify
