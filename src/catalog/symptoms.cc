#include "catalog/symptoms.h"

#include <algorithm>

namespace gpuwitness::catalog {
namespace {

using enum EventClass;
using Action::kCheckApplication, Action::kInspectHardware, Action::kReboot;

// For a remedy that is a change to the node's software, which no reset or reboot makes.
constexpr Action kByHand = Action::kNone;

constexpr SymptomEntry kSymptoms[] = {
    {Symptom::kPowerCable, kFatal, kInspectHardware},
    {Symptom::kNeedsOpenModule, kFatal, kByHand},
    {Symptom::kNeedsProprietaryModule, kFatal, kByHand},
    {Symptom::kUnsupportedByDriver, kFatal, kByHand},
    {Symptom::kNeedsLegacyDriver, kFatal, kByHand},
    {Symptom::kNeedsMovableMemory, kFatal, kByHand},
    {Symptom::kHeldByNouveau, kFatal, kByHand},
    {Symptom::kVirtualFunctionWithoutIommu, kWarning, kByHand},
    {Symptom::kJetsonPowerOn, kFatal, kReboot},

    {Symptom::kNvlinkDiscovery, kFatal, kReboot},
    {Symptom::kResetRequiredAssert, kFatal, kReboot},
    {Symptom::kGpuLostAssert, kWarning, kReboot},
    {Symptom::kUvmFatal, kFatal, kReboot},
    {Symptom::kDriverOops, kFatal, kReboot},
    {Symptom::kDisplayEngineHang, kWarning, kReboot},
    {Symptom::kUnbindWaits, kWarning, kCheckApplication},

    {Symptom::kIommuFault, kWarning, kByHand},
    {Symptom::kDeviceInaccessible, kWarning, kReboot},

    {Symptom::kSlotPower, kInfo, kByHand},
    {Symptom::kEfaSilent, kWarning, kReboot},

    {Symptom::kNvlinkHarmless, kInfo, kByHand},
    {Symptom::kNvlinkDownWithoutReset, kWarning, kCheckApplication},
};
static_assert(std::size(kSymptoms) + 1 == names_of(Symptom{}).size());

}  // namespace

const SymptomEntry* find_symptom(Symptom symptom) {
  return symptom == Symptom::kNone ? nullptr : std::ranges::find(kSymptoms, symptom, &SymptomEntry::symptom);
}

}  // namespace gpuwitness::catalog
