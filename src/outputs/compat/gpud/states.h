// The report as gpud's health states. These functions are pure.
#pragma once

#include <string>
#include <vector>

#include "model/report.h"
#include "outputs/compat/gpud/components.h"

namespace gpuwitness::compat {

struct GpudState {
  std::string name;
  std::string health;  // Healthy, Degraded, Unhealthy or Initializing
  std::string reason;
  std::string action;
  std::string error;
  std::string uuid;
  std::optional<int> xid;
  bool drill = false;
};

// The worst first, and one per failed GPU. None where the component does not apply.
std::vector<GpudState> states_of(const Component& component, const Report& report);

// "XID 119 GSP_RPC_TIMEOUT GSP RPC Timeout detected on GPU PCI:0000:e1:00 UUID:GPU-..."
std::string code_reason(Kind kind, int code, const std::optional<Pci>& pci, const std::string& uuid);

}  // namespace gpuwitness::compat
