// What a load test has proved, from all that was seen while it ran. Pure.
#pragma once

#include "apps/verify/tool_result.h"
#include "model/facts.h"
#include "model/report.h"

namespace gpuwitness::verify {

// One of the node's GPUs.
struct WatchedGpu {
  Pci pci;
  std::optional<int> index;
  std::optional<int> nvidia_smi_index;
  std::string uuid;
  std::string serial;
  std::string model;
  std::optional<double> power_limit;
  bool is_chosen = false;
  int observations_under_load = 0;
  bool answers = true;  // at the end

  bool was_under_load() const { return observations_under_load >= 3; }
};

struct Run {
  enum class End : uint8_t { kExited, kTimedOut, kInterrupted };

  End end = End::kExited;
  int exit_status = 0;
  Duration length{};
  bool is_output_cut = false;
  std::vector<ToolResult> tools;
  std::vector<WatchedGpu> gpus;     // in order of address
  std::vector<Incident> incidents;  // those that the kernel log or the readings showed meanwhile
};

struct GpuVerdict {
  Pci pci;
  std::optional<int> index;
  std::string uuid;
  Finding finding;
  bool was_under_load = false;
};

struct Outcome {
  Verdict verdict = Verdict::kInconclusive;
  std::vector<Pci> failed_gpus;
  std::vector<GpuVerdict> gpus;      // the chosen ones, and any other that is to blame
  std::vector<std::string> tools;    // those whose output was understood
  std::vector<std::string> reasons;  // for the verdict, where they name no GPU
  std::vector<std::string> remarks;  // these change no verdict
  int exit_status = 0;
  Time started{};
  Time ended{};
  std::optional<CommandReply> agent;  // what the agent made of it

  bool only_copied() const { return tools == std::vector<std::string>{"nvbandwidth"}; }
};

Outcome conclude(const Run& run, const catalog::Thresholds& thresholds);

// What to tell the agent; nothing if the run changes nothing.
std::optional<LoadTest> fact_of(const Outcome& outcome, Duration age);

}  // namespace gpuwitness::verify
