#pragma once

#include "model/enums.h"

namespace gpuwitness {

// Tells apart kernel messages of one kind that need another class or remedy than the rest of their kind. The catalog
// has a row for each. The ledger stores the names.
enum class Symptom : uint8_t {
  kNone,
  // Of init_failed: why the GPU did not start.
  kPowerCable,
  kNeedsOpenModule,
  kNeedsProprietaryModule,
  kUnsupportedByDriver,
  kNeedsLegacyDriver,
  kNeedsMovableMemory,
  kHeldByNouveau,
  kVirtualFunctionWithoutIommu,
  kJetsonPowerOn,
  // Of driver_error.
  kNvlinkDiscovery,
  kResetRequiredAssert,
  kGpuLostAssert,
  kUvmFatal,
  kDriverOops,
  kDisplayEngineHang,
  kUnbindWaits,
  // Of pcie_error.
  kIommuFault,
  kDeviceInaccessible,
  // Of infiniband.
  kSlotPower,
  kEfaSilent,
  // Of the Xids 144 to 150.
  kNvlinkHarmless,
  kNvlinkDownWithoutReset,
};
constexpr auto names_of(Symptom) {
  return name_list("none", "power_cable", "needs_open_module", "needs_proprietary_module", "unsupported_by_driver",
                   "needs_legacy_driver", "needs_movable_memory", "held_by_nouveau", "virtual_function_without_iommu",
                   "jetson_power_on", "nvlink_discovery", "reset_required_assert", "gpu_lost_assert", "uvm_fatal",
                   "driver_oops", "display_engine_hang", "unbind_waits", "iommu_fault", "device_inaccessible",
                   "slot_power", "efa_silent", "nvlink_harmless", "nvlink_down_without_reset");
}

// The driver left the card alone when it was loaded. That is no fault if the card only drives a screen.
constexpr bool is_refusal(Symptom symptom) {
  return symptom == Symptom::kNeedsProprietaryModule || symptom == Symptom::kUnsupportedByDriver ||
         symptom == Symptom::kNeedsLegacyDriver || symptom == Symptom::kHeldByNouveau;
}

}  // namespace gpuwitness
