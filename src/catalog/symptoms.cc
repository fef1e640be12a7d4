#include "catalog/symptoms.h"

#include <algorithm>

namespace gpuwitness::catalog {
namespace {

using enum EventClass;
using Action::kCheckApplication, Action::kInspectHardware, Action::kReboot;

// For a remedy that is a change to the node's software, which no reset or reboot makes.
constexpr Action kByHand = Action::kNone;

// clang-format off
constexpr SymptomEntry kSymptoms[] = {
    {Symptom::kPowerCable, kFatal, kInspectHardware, "The GPU did not start because a power cable is not connected",
     "Switch the node off and connect all of the card's power cables. A reboot alone changes nothing."},
    {Symptom::kNeedsOpenModule, kFatal, kByHand, "The GPU did not start because it needs the open kernel modules",
     "Install NVIDIA's open kernel modules in place of the proprietary ones, and load them."},
    {Symptom::kNeedsProprietaryModule, kFatal, kByHand, "The GPU did not start because the open kernel modules do not support it",
     "Install NVIDIA's proprietary kernel modules in place of the open ones, and load them."},
    {Symptom::kUnsupportedByDriver, kFatal, kByHand, "The GPU did not start because this driver release does not support it",
     "Install a newer driver that supports this GPU, and load it."},
    {Symptom::kNeedsLegacyDriver, kFatal, kByHand, "The GPU did not start because only a legacy driver supports it",
     "Install the legacy driver branch that the kernel log names, and load it."},
    {Symptom::kNeedsMovableMemory, kFatal, kByHand, "The GPU did not start because its memory cannot be brought online",
     "Boot with memhp_default_state=online_movable."},
    {Symptom::kHeldByNouveau, kFatal, kByHand, "The GPU did not start because nouveau holds it",
     "Blacklist nouveau, rebuild the initramfs, and reboot."},
    {Symptom::kVirtualFunctionWithoutIommu, kWarning, kByHand, "A virtual function did not start because the IOMMU is off",
     "Turn the IOMMU on, in the firmware and on the kernel's command line, and reboot."},
    {Symptom::kJetsonPowerOn, kFatal, kReboot, "The Jetson's GPU did not power on",
     "Reboot. If it comes back, flash the JetPack release that matches the module's firmware."},

    {Symptom::kNvlinkDiscovery, kFatal, kReboot, "NVLink discovery gets no answer from a GPU's firmware, and nvidia-smi may hang",
     "Drain the node and reboot it."},
    {Symptom::kResetRequiredAssert, kFatal, kReboot, "The driver refuses calls to a GPU that needs a reset, and gives no address",
     "Drain the node and reboot it."},
    {Symptom::kGpuLostAssert, kWarning, kReboot, "The driver cannot reach a GPU, and gives no address",
     "Check that nvidia-smi lists every GPU. If one is gone, drain the node and power-cycle it; if not, run "
     "gpuwitness set-healthy."},
    {Symptom::kUvmFatal, kFatal, kReboot, "The driver's unified memory has failed, and it asks for a reboot",
     "Drain the node and reboot it."},
    {Symptom::kDriverOops, kFatal, kReboot, "The kernel crashed inside the NVIDIA driver",
     "Drain the node and reboot it. If it comes back, try another driver release."},
    {Symptom::kDisplayEngineHang, kWarning, kReboot, "The driver waits without end for a GPU's display engine",
     "Drain the node and reboot it."},
    {Symptom::kUnbindWaits, kWarning, kCheckApplication, "The GPU cannot be unbound from the driver while programs use it",
     "Stop every program that has the GPU open, nvidia-persistenced too."},

    {Symptom::kIommuFault, kWarning, kByHand, "The IOMMU blocks the GPU's memory accesses, so traffic between GPUs can hang",
     "Boot with iommu=pt, or turn PCIe ACS off. The card itself is sound."},
    {Symptom::kDeviceInaccessible, kWarning, kReboot, "The device no longer answers on the PCIe bus",
     "Drain the node and power-cycle it."},

    {Symptom::kSlotPower, kInfo, kByHand, "The network adapter's slot advertises little power, as it does on many healthy nodes",
     "Nothing, unless the adapter is slow. In that case check its slot."},
    {Symptom::kEfaSilent, kWarning, kReboot, "The EFA adapter no longer answers",
     "Drain the node, and stop and start the instance or replace it."},

    {Symptom::kNvlinkHarmless, kInfo, kByHand, "An NVLink 5 event that NVIDIA says to ignore", "Nothing."},
    {Symptom::kNvlinkDownWithoutReset, kWarning, kCheckApplication, "Software or the host took an NVLink down; the GPU needs no reset",
     "Find out what took the link down, here or on the host at its other end."},
};
// clang-format on
static_assert(std::size(kSymptoms) + 1 == names_of(Symptom{}).size());

}  // namespace

const SymptomEntry* find_symptom(Symptom symptom) {
  return symptom == Symptom::kNone ? nullptr : std::ranges::find(kSymptoms, symptom, &SymptomEntry::symptom);
}

}  // namespace gpuwitness::catalog
