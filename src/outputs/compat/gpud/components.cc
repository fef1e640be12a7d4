#include "outputs/compat/gpud/components.h"

#include <algorithm>

namespace gpuwitness::compat {
namespace {

template <Kind... kKinds>
bool of_kind(const Incident& incident) {
  return ((incident.kind == kKinds) || ...);
}

// An unreadable log must not pass for one without Xids.
bool of_xid(const Incident& incident) {
  return names_a_gpu(incident.kind) || of_kind<Kind::kDriverError, Kind::kInherited>(incident) ||
         (incident.kind == Kind::kBlind && incident.subject == "kernel_log");
}

// gpud reports a GPU that it cannot read under each polled component, and ecc is the one that its users alert on.
bool of_ecc(const Incident& incident) {
  return of_kind<Kind::kGpuMemory, Kind::kMissing, Kind::kUnresponsive, Kind::kResetRequired, Kind::kFrozen,
                 Kind::kPartial>(incident) ||
         (incident.kind == Kind::kBlind && !of_xid(incident));
}

bool of_nvlink(const Incident& incident) {
  return incident.kind == Kind::kLink && !incident.subject.starts_with("pcie");
}
bool of_pci(const Incident& incident) {
  return incident.kind == Kind::kPcieError || (incident.kind == Kind::kLink && !of_nvlink(incident));
}
bool of_library(const Incident& incident) {
  return incident.check == Check::kLibraries || incident.kind == Kind::kDriverMismatch;
}
bool of_kubelet(const Incident& incident) {
  return incident.kind == Kind::kRuntime && incident.subject.ends_with("kubelet");
}
bool of_runtime(const Incident& incident) { return incident.kind == Kind::kRuntime && !of_kubelet(incident); }

template <Check kCheck>
bool of_check(const Incident& incident) {
  return incident.check == kCheck;
}

}  // namespace

std::span<const Component> components() {
  // clang-format off
  static const std::vector<Component> kComponents = {
      {"accelerator-nvidia-clock-speed", Field::kSmClock, {}, of_kind<Kind::kSlow>},
      {kEccComponent, Field::kEccUncorrected, {}, of_ecc},
      {kSxidComponent, {}, {}, of_kind<Kind::kSxid, Kind::kNvswitch>, true},
      {kXidComponent, {}, {}, of_xid, true},
      {"accelerator-nvidia-fabric-manager", {}, {Check::kFabricManager}, of_kind<Kind::kFabricManager>},
      {"accelerator-nvidia-gpm", Field::kSmOccupancy},
      {"accelerator-nvidia-gpu-counts", {}, {}, of_kind<Kind::kMissing, Kind::kDrift>, true},
      {"accelerator-nvidia-hw-slowdown", Field::kThrottleReasons, {}, of_kind<Kind::kSlowdown>},
      {"accelerator-nvidia-infiniband", {}, {Check::kInfiniband}, of_kind<Kind::kInfiniband>},
      {"accelerator-nvidia-memory", Field::kMemoryUsed},
      {"accelerator-nvidia-nccl"},
      {"accelerator-nvidia-nvlink", Field::kNvlinksUp, {}, of_nvlink},
      {"accelerator-nvidia-peermem", {}, {Check::kPeermem}, of_check<Check::kPeermem>},
      {"accelerator-nvidia-persistence-mode", Field::kPersistenceMode},
      {"accelerator-nvidia-power", Field::kPower},
      {"accelerator-nvidia-processes", Field::kProcessCount},
      {"accelerator-nvidia-remapped-rows", Field::kRemapFailed, {}, of_kind<Kind::kGpuMemory>},
      {"accelerator-nvidia-temperature", Field::kTemperature},
      {"accelerator-nvidia-utilization", Field::kUtilization},
      {"containerd", {}, {Check::kSockets}, of_runtime},
      {"cpu", {}, {Check::kCpu}, of_kind<Kind::kCpu>},
      {"disk", {}, {Check::kDisks}, of_kind<Kind::kStorage>},
      {"docker"},
      {"fuse"},
      {"kernel-module", {}, {Check::kModules}, of_check<Check::kModules>},
      {"kubelet", {}, {Check::kSockets}, of_kubelet},
      {"library", {}, {Check::kLibraries}, of_library},
      {"memory", {}, {Check::kMemory}, of_kind<Kind::kHostMemory>},
      {"network-latency"},
      {"nfs", {}, {Check::kMounts}, of_kind<Kind::kNfs>},
      {"os", {}, {Check::kOpenFiles, Check::kStuckProcesses}, of_kind<Kind::kLockup, Kind::kOpenFiles>},
      {"pci", Field::kPcieWidth, {Check::kPcie}, of_pci},
      {"tailscale"},
  };
  // clang-format on
  return kComponents;
}

const Component* find_component(std::string_view name) {
  const auto found = std::ranges::find(components(), name, &Component::name);
  return found == components().end() ? nullptr : &*found;
}

}  // namespace gpuwitness::compat
