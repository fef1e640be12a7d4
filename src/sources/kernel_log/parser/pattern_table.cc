#include "sources/kernel_log/parser/patterns.h"

namespace gpuwitness::kernel_log {
namespace {

using enum Kind;
using enum AddressFrom;

// Users can mount their own images, so errors on these say nothing of the node's disks.
constexpr std::string_view kNoDisk = R"(loop|sr\d|fd\d)";

constexpr Pattern with(Symptom symptom, Pattern pattern) {
  pattern.symptom = symptom;
  return pattern;
}

constexpr Pattern as(Meaning meaning, Pattern pattern) {
  pattern.meaning = meaning;
  return pattern;
}

// clang-format off
constexpr Pattern kPatterns[] = {
    {kXid, kFirst, R"(NVRM: Xid \((?:PCI:)?ADDR[^)]*\): \d+)", "VRM: Xid ("},
    {kSxid, kFirst, R"((?:nvidia-nvswitch\d*: )?SXid \(PCI:ADDR\): \d+, )", "SXid (PCI:", R"(Data \{)"},
    {kFellOffBus, kFirst, "NVRM: GPU ADDR: GPU has fallen off the bus", "fallen off the bus"},
    {kFellOffBus, kFirst, "NVRM: GPU at ADDR has fallen off the bus", "fallen off the bus"},
    {kFellOffBus, kAbove, "NVRM: fallen off the bus and is not responding", "fallen off the bus"},

    // A GPU that does not start.
    {kInitFailed, kFirst, "NVRM: (?:GPU ADDR: )?(?:RmInitAdapter failed!|rm_init_adapter failed)",
     "RmInitAdapter failed|rm_init_adapter failed"},
    {kInitFailed, kFirst, R"(NVRM: BAR\d is \d+M @ 0x[0-9a-f]+ \(PCI:ADDR\))", "RM: BAR# is "},
    {kInitFailed, kFirst, "nvidia: probe of ADDR failed", "ia: probe of "},
    {kInitFailed, kFirst, "nvidia ADDR: probe with driver nvidia failed", "probe with driver nvidia"},
    with(Symptom::kPowerCable,
         {kInitFailed, kFirst, "NVRM: (?:GPU ADDR: )?GPU does not have the necessary power cables", "necessary power cables"}),
    with(Symptom::kNeedsOpenModule,
         {kInitFailed, kAbove, "NVRM: installed in this system requires use of the NVIDIA open", "requires use of the"}),
    with(Symptom::kNeedsProprietaryModule,
         {kInitFailed, kAbove, "NVRM: installed in this (?:system is not supported by open|vGPU host system is not supported)",
          "is not supported by open|vGPU host system"}),
    with(Symptom::kUnsupportedByDriver,
         {kInitFailed, kAbove, "NVRM: installed in this system is not supported by the", "RM: installed in this"}),
    with(Symptom::kNeedsLegacyDriver, {kInitFailed, kFirst, "NVRM: ignoring the legacy GPU ADDR", "legacy GPU "}),
    with(Symptom::kNeedsMovableMemory, {kInitFailed, kAbove, "NVRM: requires auto onlining mode", "auto onlining"}),
    with(Symptom::kHeldByNouveau,
         {kInitFailed, kFirst, "NVRM: GPU ADDR is already bound to (?:nouveau|nova)", "bound to nouveau|bound to nova"}),
    with(Symptom::kVirtualFunctionWithoutIommu,
         {kDriverError, kFirst, "NVRM: Aborting probe for VF ADDR since IOMMU", "Aborting probe for"}),
    with(Symptom::kJetsonPowerOn,
         {kInitFailed, kNone, R"(nvgpu: [\w.:]+ +\w+:\d+ +\[ERR\] +(?:Failed initialization for: |ACR bootstrap failed))",
          "Failed initialization for|ACR bootstrap failed"}),
    {kDriverMismatch, kNone, "NVRM: API mismatch:", "API mismatch:"},
    {kDriverMismatch, kNone, "nvidia-(?:nvswitch|modeset): Version mismatch", "Version mismatch"},

    // A GPU or a driver that is dead without an Xid.
    with(Symptom::kNvlinkDiscovery,
         {kDriverError, kNone, R"(NVRM: \w+: (?:Failed to update Rx Detect Link mask|Getting peer\d+'s postRxDetLinkMask failed))",
          "Rx Detect Link|postRxDetLinkMask"}),
    with(Symptom::kResetRequiredAssert,
         {kDriverError, kNone, R"(NVRM: (?:\w+: )?(?:Assertion|Check) failed: Reset required \[NV_ERR_RESET_REQUIRED\])", "Reset required ["}),
    with(Symptom::kGpuLostAssert,
         {kDriverError, kNone, R"(NVRM: (?:\w+: )?(?:Assertion|Check) failed: GPU lost from the bus \[NV_ERR_GPU_IS_LOST\])",
          "GPU lost from the"}),
    with(Symptom::kUvmFatal,
         {kDriverError, kNone, R"((?:NVRM: \w+|nvidia-uvm): uvm encountered global fatal error)", "global fatal error"}),
    with(Symptom::kDisplayEngineHang,
         {kDriverError, kNone, R"(nvidia-modeset: ERROR: GPU:\d+: Error while waiting for GPU progress)", "GPU progress"}),
    with(Symptom::kUnbindWaits,
         {kDriverError, kFirst, "NVRM: Attempting to remove device ADDR with non-zero usage count", "non-zero usage"}),

    // PCIe.
    {kPcieError, kLast, "DEVICE(?:AER: )?PCIe Bus Error: severity=Uncorrect", "ty=Uncorrect"},
    {kPcieError, kLast, R"(DEVICEAER: (?:Multiple )?Uncorrect(?:ed|able) \((?:Non-)?Fatal\) error)", "Fatal) error"},
    {kPcieError, kFirst, "nvidia ADDR: AER: can't recover", "can't recover"},
    {kPcieError, kLast, "DEVICEDPC: containment event", ": DPC: containment"},
    {kPcieError, kLast, R"(DEVICE(?:pciehp: )?[Ss]lot\([^)]*\): Link Down)", "): Link Down", "/Up"},
    with(Symptom::kIommuFault, {kPcieError, kFirst, R"(nvidia ADDR: AMD-Vi: Event logged \[IO_PAGE_FAULT)", "IO_PAGE_FAULT"}),
    with(Symptom::kIommuFault, as(Meaning::kFaultIfGpu,
         {kPcieError, kIommu, R"(DMAR: \[DMA (?:Read|Write)[^]]*\] Request device \[|AMD-Vi: Event logged \[IO_PAGE_FAULT device=)",
          "Request device [|IO_PAGE_FAULT"})),
    with(Symptom::kDeviceInaccessible,
         {kPcieError, kFirst, R"((?:vfio-pci|nvidia) ADDR: (?:not ready \d+ms after [\w ]+; giving up|)"
                              R"((?:Unable to|can't) change power state from \w+ to D0(?:, device| \(config space) inaccessible))",
          "; giving up|change power state"}),

    // Network adapters.
    {kInfiniband, kFirst,
     R"(mlx5_core ADDR.*(?:device's health compromised|Health issue observed|Fatal error \d+ detected|)"
     "health recovery failed|in pre-initializing state, aborting|Will cause a leak of a command resource|"
     "High temperature on sensors)",
     "health compromised|Health issue|Fatal error |health recovery failed|pre-initializing|a leak of a command|"
     "High temperature"},
    with(Symptom::kSlotPower,
         {kInfiniband, kFirst, "mlx5_core ADDR.*Detected insufficient power on the PCIe slot", "insufficient power"}),
    {kInfiniband, kFirst, R"((?:mlx5_core ADDR.*|mlx5_port_module_event:\d+:\(pid \d+\): )?Port module event\[error\])", "ent[error]"},
    with(Symptom::kEfaSilent,
         {kInfiniband, kFirst,
          R"((?:infiniband (?:rdmap|efa_)\w+|efa ADDR(?: \w+)?): (?:The device didn't send any completion for admin cmd|)"
          R"(Admin queue is closed|Wait for completion \(polling\) timeout|Reset indication didn't turn o))",
          "any completion for|Admin queue is|(polling) timeout|Reset indication"}),

    // The host.
    {kStorage, kNone,
     R"(nvme nvme\d+: (?:I/O .*timeout, (?:reset|disable) controller|controller is down|)"
     "Disabling device after reset failure|Removing after probe failure|Device not ready; aborting)",
     "timeout, reset|timeout, disable|ller is down|reset failure|probe failure|y; aborting"},
    {kStorage, kNone, R"(block nvme\w+: no available path - failing I/O)", "path - failing"},
    {kStorage, kNone, "(?:(?:blk_update_request|print_req_error|end_request): )?(?:I/O|critical medium) error, dev ", "error, dev ", kNoDisk},
    {kStorage, kNone, "Buffer I/O error on dev(?:ice)? ", "Buffer I/O error", kNoDisk},
    {kStorage, kNone, R"(EXT4-fs error \(device )", "EXT4-fs error", kNoDisk},
    {kStorage, kNone, R"(EXT4-fs \(DISK\): (?:Remounting filesystem read-only|I/O error while writing superblock))",
     "Remounting filesystem|I/O error while"},
    {kStorage, kNone,
     R"(XFS \(DISK\): .*(?:Shutting down filesystem|has been shut down|(?:metadata|log) I/O error|)"
     "[Cc]orruption detected|CRC error detected)",
     "Shutting down|been shut down|a I/O error|g I/O error|orruption detected|CRC error detected"},
    {kStorage, kNone, R"(md/raid\d*:[\w-]+: Disk failure on)", "Disk failure on"},
    {kHostMemory, kNone, R"(EDAC MC\d{1,2}: \d+ [CU]E )", "EDAC MC#: |EDAC MC##:"},
    {kHostMemory, kNone, R"(mce: \[Hardware Error\]:)", "[Hardware Error]:"},
    {kHostMemory, kNone, R"((?:\{\d+\})?\[Hardware Error\]: +section_type: memory error)", "[Hardware Error]:"},
    {kHostMemory, kNone, "Memory failure: 0x[0-9a-f]+:", "Memory failure: 0x"},
    {kOom, kNone, R"((?:(?:Memory cgroup o|O)ut of memory(?: \(\w+\))?: )?Killed process \d+ \()", "Killed process "},
    {kLockup, kNone, R"((?:(?:NMI )?watchdog: )?BUG: soft lockup - CPU#\d+)", "BUG: soft lockup"},
    {kLockup, kNone, R"((?:(?:NMI )?watchdog: (?:CPU\d+: )?)?Watchdog detected hard LOCKUP)", "hard LOCKUP"},
    {kLockup, kNone, R"(INFO: task .{1,60}:\d+ blocked for more than \d+ seconds)", "INFO: task "},
    {kLockup, kNone, R"((?:rcu: )?INFO: rcu_\w+ (?:self-detected stall|detected stalls))", "INFO: rcu_"},
    {kNfs, kNone, R"(nfs: server \S+ not responding)", "nfs: server "},

    // Good news.
    as(Meaning::kAllClear, {kNfs, kNone, R"(nfs: server \S+ OK)", "nfs: server "}),
    with(Symptom::kUnbindWaits, as(Meaning::kAllClear,
         {kDriverError, kFirst, "NVRM: Continuing with GPU removal for device ADDR", "GPU removal"})),
    as(Meaning::kDriverLoaded, {kXid, kNone, "NVRM: loading NVIDIA", "RM: loading NVIDIA"}),

    // What later lines depend on.
    as(Meaning::kCardIdentity, {kXid, kFirst, "NVRM: GPU at (?:PCI:)?ADDR: GPU-[0-9a-fA-F-]+", "RM: GPU at "}),
    as(Meaning::kGpuAnnounced, {kXid, kFirst, "NVRM: The NVIDIA v?GPU ADDR", "The NVIDIA GPU |The NVIDIA vGPU "}),
    as(Meaning::kGpuOnBus, {kXid, kFirst, R"(pci ADDR: \[10de:\w+\] type 00 class 0x030[02]|nvidia ADDR: enabling device)",
                            "class 0x030|: enabling device"}),
    as(Meaning::kVirtualFunction, {kXid, kFirst, "NVRM: (?:Ignoring|Aborting) probe for VF ADDR", "ing probe for VF"}),
    as(Meaning::kLegacyCard, {kInitFailed, kNone, R"(NVRM:  *supported through the NVIDIA [\w.]+ Legacy)", "supported through"}),
    with(Symptom::kNeedsLegacyDriver, as(Meaning::kNoGpuFound,
         {kInitFailed, kNone, "NVRM: No NVIDIA (?:GPU|graphics adapter) found", "RM: No NVIDIA "})),
    as(Meaning::kErrorSeverity, {kPcieError, kNone, R"((?:\{\d+\})?\[Hardware Error\]: +(?:event severity|Error \d+, type): )", "[Hardware Error]:"}),
    as(Meaning::kErrorSection, {kPcieError, kNone, R"((?:\{\d+\})?\[Hardware Error\]: +section_type: PCIe error)", "[Hardware Error]:"}),
    as(Meaning::kErrorDevice, {kPcieError, kFirst, R"((?:\{\d+\})?\[Hardware Error\]: +device_id: ADDR)", "[Hardware Error]:"}),
    as(Meaning::kCrashBegins,
       {kDriverError, kNone,
        R"(BUG: (?:unable to handle|kernel NULL pointer)|kernel BUG at |Unable to handle kernel |Internal error: Oops|)"
        R"((?:Oops|general protection fault|invalid opcode|divide error)[^[]*\[#\d+\])",
        "BUG: unable to|BUG: kernel NULL|kernel BUG at|Unable to handle k|al error: Oops|Oops: 000#|Oops: 001#|"
        "Oops: Oops|ral protection fault|invalid opcode: |divide error: "}),
    as(Meaning::kCrashIsOver, {kDriverError, kNone, R"(WARNING: CPU: \d+ |---\[ end trace )", "WARNING: CPU|[ end trace "}),
    with(Symptom::kDriverOops, as(Meaning::kCodeLocation,
         {kDriverError, kNone, R"(RIP: 0010:|pc : \w|(?:\[<\w+>\] )?[\w.]+\+0x\w+/0x\w+ \[nvidia)", "RIP: 0010:|# [nvidia]|c [nvidia]|# [nvidia_|c [nvidia_"})),
};
// clang-format on

}  // namespace

std::span<const Pattern> patterns() { return kPatterns; }

}  // namespace gpuwitness::kernel_log
