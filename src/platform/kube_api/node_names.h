// The names under which the agent and the remediation controller talk to each other through a Node. Other tools read
// them too, so they must never change.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "model/enums.h"

namespace gpuwitness::kube_api {

// A node condition that is True while a GPU needs `action` to return to service.
struct GpuCondition {
  Action action;
  std::string_view type;
  std::string_view remedy;  // completes "out of service for want of"
};

constexpr GpuCondition kGpuConditions[] = {
    {Action::kResetGpu, "GpuResetRequired", "a reset"},
    {Action::kReboot, "GpuRebootRequired", "a reboot"},
    {Action::kInspectHardware, "GpuInspectionRequired", "a hardware inspection"},
};

// Null for a condition that is not ours.
inline const GpuCondition* find_gpu_condition(std::string_view type) {
  const auto* found = std::ranges::find(kGpuConditions, type, &GpuCondition::type);
  return found == std::end(kGpuConditions) ? nullptr : found;
}

// The annotation by which the controller asks for a reboot. Its value is the id of the boot that is to end.
constexpr std::string_view kRebootAnnotation = "gpuwitness/reboot";

// The annotation in which the agent lists its GPUs that are out of service, as JSON. It is absent while there are none.
constexpr std::string_view kOutOfServiceAnnotation = "gpuwitness/out-of-service";

struct ListedGpu {
  std::string pci;
  std::string uuid;     // empty if it is not known
  bool failed = false;  // otherwise it is held, or waits for a load test

  bool operator==(const ListedGpu&) const = default;
};

template <class F>
void fields(ListedGpu& v, F& f) {
  f("pci", v.pci);
  f("uuid", v.uuid);
  f("failed", v.failed);
}

}  // namespace gpuwitness::kube_api
