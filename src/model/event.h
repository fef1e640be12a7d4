#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.h"
#include "model/kind.h"
#include "model/pci.h"
#include "model/symptom.h"

namespace gpuwitness {

// Xid 154 reports a change of the recovery action that the driver asks for. The values are the driver's.
constexpr int kRecoveryXid = 154;
constexpr uint32_t kRecoveryNone = 0;
constexpr uint32_t kRecoveryResetGpu = 1;
constexpr uint32_t kRecoveryRebootNode = 2;
constexpr uint32_t kRecoveryDrainPeers = 3;
constexpr uint32_t kRecoveryDrainAndReset = 4;
constexpr uint32_t kRecoveryImexDomain = 5;

// One kernel message that matters, as the log states it. It holds no judgement.
struct KernelEvent {
  enum class Role : uint8_t {
    kFault,
    kAllClear,      // the kernel takes back the fault of this kind, code, address and subject
    kDriverLoaded,  // the NVIDIA module was loaded
  };
  // What an SXid or NVLink line says of itself.
  enum class Stated : uint8_t { kNothing, kNonfatal, kFatal };

  Role role = Role::kFault;
  Kind kind = Kind::kXid;
  Symptom symptom = Symptom::kNone;
  std::optional<int> code;
  std::optional<Pci> pci;
  std::string subject;  // tells apart faults that share kind, code and address, such as those of two NFS servers
  std::string uuid;     // the card, where the log named it
  std::string process;
  std::optional<int> pid;
  std::string line;  // sanitized, without its prefix

  Stated stated = Stated::kNothing;
  std::optional<uint32_t> recovery_from;
  std::optional<uint32_t> recovery_to;
  std::optional<uint64_t> kernel_time_us;  // where the log shows it
  uint32_t times = 1;                      // above 1 where syslog folded repeats
  bool injected = false;                   // user space wrote it
  bool only_if_gpu = false;  // it matters only if its address is a GPU's, and the log has not said whether it is

  // The rest is set by the source.
  Moment at;
  uint64_t origin = 0;   // identifies the record: the same at every reading, and no other's
  bool backlog = false;  // it was in the log when the agent started
  bool reread =
      false;  // it is from a backlog that was read from its start, so another source may have shown it already
  std::string earlier_boot;  // if it is not from this boot: a name for the boot that it is from

  bool is_recovery_change() const { return kind == Kind::kXid && code == kRecoveryXid; }
  // Every GPU of the node prints this, so it is about none of them.
  bool demands_node_reboot() const { return is_recovery_change() && recovery_to == kRecoveryRebootNode; }
};

// A kernel event as history keeps it.
struct EventRecord {
  Time at{};
  Kind kind = Kind::kXid;
  std::optional<int> code;
  std::optional<Pci> pci;
  EventClass event_class = EventClass::kInfo;
  std::string process;
  std::optional<int> pid;
  bool drill = false;
  std::string line;
};

// What events are counted by.
struct EventKey {
  Kind kind = Kind::kXid;
  std::optional<int> code;
  std::optional<Pci> pci;

  auto operator<=>(const EventKey&) const = default;
};

// "Xid 119", "SXid 20034", "fell_off_bus".
std::string title(Kind kind, std::optional<int> code);

}  // namespace gpuwitness
