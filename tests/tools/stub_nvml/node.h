// The made-up node behind the stub NVML library. It is described by the same scenario file as the Python stand-in for
// nvidia-smi (see ../fake_nvidia_smi.py), so that a test can give both one scenario and compare what they print.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace stub {

// NVML's return codes.
enum Status : uint32_t {  // NOLINT(performance-enum-size): the size is NVML's
  kSuccess = 0,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kInsufficientSize = 7,
  kDriverNotLoaded = 9,
  kGpuIsLost = 15,
  kResetRequired = 16,
  kVersionMismatch = 18,
  kUnknownError = 999,
};

struct Process {
  uint32_t pid = 0;
  uint64_t memory_mib = 0;
  std::string name;
};

struct LinkEnd {
  std::string address;
  uint32_t link = 0;
};

// A GPU, or a MIG device of one. NVML's device handle is a pointer to it.
struct Gpu {
  int position = 0;  // in the scenario; unlike `index`, it does not shift when another GPU is absent
  uint32_t index = 0;
  bool lost = false;
  std::map<std::string, std::string> cells;  // by query field, as nvidia-smi should print them
  std::set<uint32_t> links_down;
  std::set<uint32_t> links_asleep;
  std::vector<LinkEnd> link_ends;
  std::vector<Process> processes;
  std::vector<Gpu> mig_devices;
};

struct Node {
  Status start_status = kSuccess;
  uint32_t links = 0;  // NVLinks of each GPU
  std::vector<Gpu> gpus;
};

// Reads $FAKE_SMI_SCENARIO at the first call.
Node& node();

// Blocks for as long as the scenario says that this GPU hangs.
void wait_while_hung(const Gpu& gpu);

// Counts one call into the library. At its end the program appends the total to the file $STUB_NVML_CALLS.
void count_call();

}  // namespace stub
