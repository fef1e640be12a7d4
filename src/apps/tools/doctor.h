// `gpuwitness doctor`: which of the agent's sources work on this machine, how to mend those that do not, and what
// holds each GPU back. It stores nothing, and needs no agent.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/tools/node_setup.h"
#include "model/report.h"
#include "sources/host/peer_traffic.h"

namespace gpuwitness::tools {

struct SourceDiagnosis {
  enum class State : uint8_t { kWorks, kSlow, kFails, kAbsent };

  std::string name;
  State state = State::kWorks;
  std::string detail;
  std::string remedy;
};
constexpr auto names_of(SourceDiagnosis::State) { return name_list("works", "slow", "fails", "absent"); }

struct GpuDiagnosis : GpuReport {
  std::optional<bool> throttled;  // absent if the driver does not say
  std::string clock;              // "1830 of 2100 MHz: software power cap"
  std::vector<std::string> remarks;
};

struct Diagnosis {
  Time at{};
  Health health = Health::kUnknown;
  std::vector<SourceDiagnosis> sources;
  std::vector<CheckReport> checks;
  std::vector<GpuDiagnosis> gpus;
  std::vector<std::string> remarks;  // about the node as a whole
  std::vector<Incident> incidents;   // without ids, which only an agent can give
};

// Blocks while it reads this boot's kernel log and observes up to three times.
Diagnosis diagnose_machine(const NodeSetup& node);

// What was read of a machine.
struct Examination {
  Report report;
  Snapshot snapshot;
  uint64_t kernel_lines = 0;
  std::string module_version;  // empty unless the kernel module is loaded
  bool is_jetson = false;
  host::PeerTrafficSettings peer_traffic;
};

// The reasoning of diagnose_machine(), as a pure function.
Diagnosis diagnose(const NodeSetup& node, const Examination& seen);

}  // namespace gpuwitness::tools
