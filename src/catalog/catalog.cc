#include "catalog/catalog.h"

#include <algorithm>
#include <span>

#include "base/text.h"
#include "catalog/symptoms.h"

namespace gpuwitness::catalog {
namespace {

using enum EventClass;
using enum Action;

constexpr Entry kXids[] = {
#include "catalog/xid_table.inc"
};
constexpr Entry kSxids[] = {
#include "catalog/sxid_table.inc"
};
static_assert(std::ranges::is_sorted(kXids, {}, &Entry::code) && std::ranges::is_sorted(kSxids, {}, &Entry::code));

// The kinds that have no code. `remedy` replaces the usual words for `action`.
struct KindEntry {
  Kind kind;
  EventClass event_class;
  Action action;
  std::string_view meaning;
  std::string_view remedy = {};
};
constexpr KindEntry kKindTexts[] = {
    {Kind::kFellOffBus, kFatal, kReboot, "GPU fell off the PCIe bus"},
    {Kind::kInitFailed, kFatal, kReboot, "The driver could not initialise the GPU"},
    {Kind::kDriverMismatch, kWarning, kCheckApplication, "NVIDIA libraries do not match the loaded kernel module",
     "After a driver upgrade, reload the driver or reboot. Otherwise find the container with its own libraries."},
    {Kind::kDriverError, kFatal, kReboot, "The NVIDIA driver reports a fault without an Xid"},
    {Kind::kPcieError, kWarning, kInspectHardware, "Uncorrected PCIe error or lost link",
     "If it repeats, have the card, riser and slot checked."},
    {Kind::kInfiniband, kWarning, kInspectHardware, "Network adapter fault",
     "Check the adapter's firmware, power, temperature and cable."},
    {Kind::kStorage, kWarning, kInspectHardware, "Disk or file system error",
     "Check the disk that the line names, and its file system."},
    {Kind::kHostMemory, kWarning, kInspectHardware, "Host memory or machine check error",
     "Find the memory module or CPU in the BMC's log, and replace it if this repeats."},
    {Kind::kOom, kInfo, kCheckApplication, "The kernel killed a process for lack of memory",
     "Lower the program's memory use or raise its limit."},
    {Kind::kLockup, kWarning, kNone, "A CPU or task is stuck in the kernel",
     "Read the stack trace after this line. If it is in the NVIDIA driver, reboot."},
    {Kind::kNfs, kWarning, kNone, "An NFS server does not answer", "Check the server and the network to it."},
    // For `explain`. The rule that finds one of these words its own incident.
    {Kind::kMissing, kFatal, kReboot, "A known GPU is gone from the bus, or left out while others answer"},
    {Kind::kUnresponsive, kFatal, kReboot, "nvidia-smi hangs on the GPU"},
    {Kind::kFrozen, kWarning, kReboot, "The readings of a GPU that has work have stopped moving"},
    {Kind::kPartial, kWarning, kResetGpu, "The GPU no longer gives readings that it gave in this boot"},
    {Kind::kResetRequired, kFatal, kResetGpu, "The driver asks for a reset or a reboot"},
    {Kind::kGpuMemory, kWarning, kResetGpu,
     "Uncorrectable memory errors or a pending remap; unhealthy if a remap failed"},
    {Kind::kSlowdown, kWarning, kInspectHardware, "Heat or the power supply keeps the clock down"},
    {Kind::kLink, kWarning, kInspectHardware, "PCIe lanes or an NVLink are lost, or the NVLink fabric is unhealthy"},
    {Kind::kDrift, kWarning, kNone, "The node differs from its qualified profile"},
    {Kind::kBlind, kFatal, kNone, "The agent cannot read the kernel log, or no driver answers",
     "Run gpuwitness doctor."},
    {Kind::kNvswitch, kFatal, kReboot, "An NVSwitch is gone from the bus"},
    {Kind::kFabricManager, kFatal, kNone, "The fabric manager does not run, or has not set the GPUs up",
     "Start nvidia-fabricmanager, in the driver's own version, and read its log."},
    {Kind::kCpu, kWarning, kNone, "Far more tasks wait than the CPUs can serve",
     "Find the processes that run or hang."},
    {Kind::kOpenFiles, kWarning, kNone, "The host is almost out of file descriptors",
     "Find the process that leaks them."},
    {Kind::kSoftware, kWarning, kNone, "A kernel module or library that the node needs is missing",
     "Load or install it."},
    {Kind::kRuntime, kWarning, kNone, "The container runtime or the kubelet does not listen",
     "Start it, and read its log."},
    {Kind::kWear, kWarning, kInspectHardware, "The card still works, but its errors or failures are rising"},
    {Kind::kNotice, kWarning, kNone, "A warning from outside, such as a cloud vendor's",
     "Move work off the node before the time that it names, and follow the sender's advice."},
    {Kind::kInherited, kFatal, kReboot, "A node condition shows a fault whose record was lost with the ledger"},
};

const KindEntry* find_kind(Kind kind) {
  const auto* entry = std::ranges::find(kKindTexts, kind, &KindEntry::kind);
  return entry == std::end(kKindTexts) ? nullptr : entry;
}

struct Recovery {
  Judgement judgement;
  std::string_view meaning;
};

// By the number: the names change between driver releases.
Recovery recovery(std::optional<uint32_t> to) {
  switch (to.value_or(UINT32_MAX)) {
    case kRecoveryNone:
      return {{kInfo, kNone}, "The driver no longer asks for a recovery"};
    case kRecoveryResetGpu:
    case kRecoveryDrainAndReset:
      return {{kFatal, kResetGpu}, "The driver asks for a reset of this GPU"};
    case kRecoveryDrainPeers:
      return {{kWarning, kCheckApplication}, "The driver waits for the traffic between GPUs to end"};
    case kRecoveryRebootNode:
      return {{kFatal, kReboot}, "The driver asks for a reboot of the node"};
    case kRecoveryImexDomain:
      return {{kWarning, kNone}, "The driver asks for a recovery of the multi-node IMEX domain"};
    default:
      return {{kFatal, kReboot}, "The driver asks for a recovery action"};
  }
}

}  // namespace

const Entry* find(Kind kind, int code) {
  const auto table = kind == Kind::kSxid ? std::span<const Entry>(kSxids) : std::span<const Entry>(kXids);
  const auto entry = std::ranges::lower_bound(table, code, {}, &Entry::code);
  return entry != table.end() && entry->code == code ? &*entry : nullptr;
}

Judgement classify(const KernelEvent& event) {
  if (const SymptomEntry* symptom = find_symptom(event.symptom)) return {symptom->event_class, symptom->action};
  if (const KindEntry* kind = find_kind(event.kind)) return {kind->event_class, kind->action};
  if (event.is_recovery_change()) return recovery(event.recovery_to).judgement;
  const Entry* entry = event.code ? find(event.kind, *event.code) : nullptr;
  const Judgement listed = entry != nullptr ? Judgement{entry->event_class, entry->action} : Judgement{};
  // The line's own word outranks the table: many codes are printed both ways, and some were renumbered.
  if (event.stated == KernelEvent::Stated::kFatal) return {kFatal, kReboot};
  if (event.stated == KernelEvent::Stated::kNonfatal && listed.event_class == kFatal) return {kWarning, kNone};
  return listed;
}

std::string summary(const KernelEvent& event) {
  if (const SymptomEntry* symptom = find_symptom(event.symptom)) return std::string(symptom->meaning);
  if (const KindEntry* kind = find_kind(event.kind)) return std::string(kind->meaning);
  if (event.is_recovery_change()) return std::string(recovery(event.recovery_to).meaning);
  const Entry* entry = event.code ? find(event.kind, *event.code) : nullptr;
  if (entry == nullptr) return "A code that is not in the catalog";
  return capitalised(entry->meaning);
}

std::string remedy(Kind kind, Action action, bool about_gpu, Symptom symptom) {
  const SymptomEntry* stated = find_symptom(symptom);
  if (stated != nullptr && stated->action == action) return std::string(stated->remedy);
  const KindEntry* entry = find_kind(kind);
  if (entry != nullptr && !entry->remedy.empty() && entry->action == action) return std::string(entry->remedy);
  switch (action) {
    case kNone:
      // These need something done that no action names, and the gateway knows only the kind and the action.
      if (kind == Kind::kInitFailed || kind == Kind::kPcieError || kind == Kind::kLink)
        return "Run gpuwitness status on the node, which names the cause and the remedy.";
      return "Nothing to do now. Watch whether it repeats.";
    case kCheckApplication:
      return "Check the program that ran on this GPU, and restart it.";
    case kResetGpu:
      return "Stop the work on this GPU and reset it, or reboot the node.";
    case kReboot:
      return "Drain the node and reboot it.";
    case kInspectHardware:
      break;
  }
  return about_gpu ? "Have the card inspected or replaced; a reboot is not enough." : "Have the hardware inspected.";
}

bool needs_operator_to_close(const Incident& incident) {
  if (incident.drill) return false;
  if (incident.kind == Kind::kWear || incident.check == Check::kPcie) return true;
  // What observation found ends when it is seen to be gone, and these kinds end with an answer or an all-clear.
  const bool observed = incident.check || (incident.kind >= Kind::kMissing && incident.kind != Kind::kInherited) ||
                        incident.subject == "ledger" || incident.subject == "outbox";
  const bool ends_by_itself =
      incident.kind == Kind::kInitFailed || incident.kind == Kind::kDriverMismatch ||
      (incident.kind == Kind::kXid && incident.code == kRecoveryXid && incident.action != kNone);
  const bool nothing_to_do = incident.action == kNone &&
                             (incident.kind == Kind::kXid || incident.kind == Kind::kSxid) &&
                             incident.severity != Health::kUnhealthy;
  return !observed && !ends_by_itself && !nothing_to_do && incident.action != kReboot;
}

}  // namespace gpuwitness::catalog
