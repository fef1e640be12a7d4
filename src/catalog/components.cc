#include "catalog/components.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::catalog {
namespace {

using enum Kind;

template <Kind... kKinds>
bool of_kind(const Incident& one) {
  return ((one.kind == kKinds) || ...);
}

// An unreadable log must not pass for one without Xids.
bool of_xid(const Incident& one) {
  return names_a_gpu(one.kind) || of_kind<kDriverError, kInherited>(one) ||
         (one.kind == kBlind && one.subject == "kernel_log");
}

// gpud reports a GPU that it cannot read under each polled component, and ecc is the one that its users alert on.
bool of_ecc(const Incident& one) {
  return of_kind<kGpuMemory, kMissing, kUnresponsive, kResetRequired, kFrozen, kPartial>(one) ||
         (one.kind == kBlind && !of_xid(one));
}

bool of_nvlink(const Incident& one) { return one.kind == kLink && one.subject != "pcie"; }
bool of_pci(const Incident& one) { return one.kind == kPcieError || (one.kind == kLink && !of_nvlink(one)); }
bool of_library(const Incident& one) { return one.check == Check::kLibraries || one.kind == kDriverMismatch; }
bool of_kubelet(const Incident& one) { return one.kind == kRuntime && one.subject.ends_with("kubelet"); }
bool of_runtime(const Incident& one) { return one.kind == kRuntime && !of_kubelet(one); }

template <Check kCheck>
bool of_check(const Incident& one) {
  return one.check == kCheck;
}

}  // namespace

std::span<const Component> components() {
  // clang-format off
  static const std::vector<Component> kComponents = {
      {"accelerator-nvidia-clock-speed", Field::kSmClock},
      {"accelerator-nvidia-ecc", Field::kEccUncorrected, {}, of_ecc},
      {kSxidComponent, {}, {}, of_kind<kSxid, kNvswitch>, true},
      {kXidComponent, {}, {}, of_xid, true},
      {"accelerator-nvidia-fabric-manager", {}, {Check::kFabricManager}, of_kind<kFabricManager>},
      {"accelerator-nvidia-gpm", Field::kSmOccupancy},
      {"accelerator-nvidia-gpu-counts", {}, {}, of_kind<kMissing, kDrift>, true},
      {"accelerator-nvidia-hw-slowdown", Field::kThrottleReasons, {}, of_kind<kSlowdown>},
      {"accelerator-nvidia-infiniband", {}, {Check::kInfiniband}, of_kind<kInfiniband>},
      {"accelerator-nvidia-memory", Field::kMemoryUsed},
      {"accelerator-nvidia-nccl"},
      {"accelerator-nvidia-nvlink", Field::kNvlinksUp, {}, of_nvlink},
      {"accelerator-nvidia-peermem", {}, {Check::kPeermem}, of_check<Check::kPeermem>},
      {"accelerator-nvidia-persistence-mode", Field::kPersistenceMode},
      {"accelerator-nvidia-power", Field::kPower},
      {"accelerator-nvidia-processes", Field::kProcessCount},
      {"accelerator-nvidia-remapped-rows", Field::kRemapFailed, {}, of_kind<kGpuMemory>},
      {"accelerator-nvidia-temperature", Field::kTemperature},
      {"accelerator-nvidia-utilization", Field::kUtilization},
      {"containerd", {}, {Check::kSockets}, of_runtime},
      {"cpu", {}, {Check::kCpu}, of_kind<kCpu>},
      {"disk", {}, {Check::kDisks}, of_kind<kStorage>},
      {"docker"},
      {"fuse"},
      {"kernel-module", {}, {Check::kModules}, of_check<Check::kModules>},
      {"kubelet", {}, {Check::kSockets}, of_kubelet},
      {"library", {}, {Check::kLibraries}, of_library},
      {"memory", {}, {Check::kMemory}, of_kind<kHostMemory>},
      {"network-latency"},
      {"nfs", {}, {Check::kMounts}, of_kind<kNfs>},
      {"os", {}, {Check::kOpenFiles, Check::kStuckProcesses}, of_kind<kLockup, kOpenFiles>},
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

bool is_selected(const Incident& incident, std::string_view list) {
  return std::ranges::any_of(split(list, ","), [&](std::string_view word) {
    // In gpud it only deletes events, so it must not accept a missing switch.
    if (word == kSxidComponent) return incident.kind == kSxid;
    const Component* component = find_component(word);
    return word == name(incident.kind) ||
           (component != nullptr && component->shows != nullptr && component->shows(incident));
  });
}

}  // namespace gpuwitness::catalog
