#include "sources/kernel_log/parser/parser.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/text.h"
#include "catalog/catalog.h"
#include "sources/kernel_log/parser/dates.h"
#include "sources/kernel_log/parser/partial_line.h"
#include "sources/kernel_log/parser/prefilter.h"
#include "sources/kernel_log/saved/boots.h"

namespace gpuwitness::kernel_log {
namespace {

// Such as "Xid 79 0000:3b:00.0 fatal", joined by "; ".
std::string findings(std::string_view text) {
  std::vector<std::string> found;
  Parser().parse(text, [&](KernelEvent& event, const Place&) {
    if (event.role != KernelEvent::Role::kFault) return;
    found.push_back(fmt::format("{}{} {}", title(event.kind, event.code), event.pci ? " " + event.pci->text() : "",
                                name(catalog::classify(event).event_class)));
  });
  return join(found, "; ");
}

// A line for every alternative of every pattern, as each needs its needle.
// clang-format off
constexpr std::pair<std::string_view, std::string_view> kFaults[] = {
    {"NVRM: Xid (PCI:0000:3B:00): 79, GPU has fallen off the bus.", "Xid 79 0000:3b:00.0 fatal"},
    {"NVRM: Xid (0000:03:00): 14, Channel 00000001", "Xid 14 0000:03:00.0 info"},
    {"NVRM: Xid (PCI:00000018:01:00 GPU-I:02 GPU-CI:01): 94, Contained", "Xid 94 0018:01:00.0 warning"},
    {"NVRM: Xid (PCI:10000:01:00): 4242, new", "Xid 4242 10000:01:00.0 warning"},
    {"NVRM: Xid (PCI:0000:01:00): 45, Ch 1 caused by previous Xid 149", "Xid 45 0000:01:00.0 application"},
    {"NVRM: Xid (PCI:0000:01:00): 145, RLW Nonfatal  XC0 i0 Link 13", "Xid 145 0000:01:00.0 warning"},
    {"NVRM: Xid (PCI:0000:01:00): 145, pid=1, name=Nonfatal, RLW Fatal XC0 i0 Link 13", "Xid 145 0000:01:00.0 fatal"},
    {"NVRM: Xid (PCI:0000:01:00): 154, GPU recovery action changed from 0x1 (x) to 0x0 (None)", "Xid 154 0000:01:00.0 info"},
    {"NVRM: Xid (PCI:0000:01:00): 154, GPU recovery action changed from 0x0 (None) to 0x5 (x)", "Xid 154 0000:01:00.0 warning"},
    {"NVRM: Xid (PCI:0000:01:00): 154, pid=1, name=to 0x0 (None), garbled", "Xid 154 0000:01:00.0 fatal"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Non-fatal, Link 1", "SXid 20034 0000:05:00.0 warning"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 10001, Severity 1 Engine", "SXid 10001 0000:05:00.0 fatal"},
    {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 00007, IO failure", "SXid 7 0000:05:00.0 warning"},
    {"NVRM: GPU 0000:01:00.0: GPU has fallen off the bus.", "fell_off_bus 0000:01:00.0 fatal"},
    {"NVRM: GPU at 0000:01:00.0 has fallen off the bus.", "fell_off_bus 0000:01:00.0 fatal"},
    {"NVRM: fallen off the bus and is not responding to commands.", "fell_off_bus fatal"},
    {"NVRM: GPU 0000:01:00.0: RmInitAdapter failed! (0x22:0x56:762)", "init_failed 0000:01:00.0 fatal"},
    {"NVRM: rm_init_adapter failed for device bearing minor number 0", "init_failed fatal"},
    {"NVRM: BAR1 is 0M @ 0x0 (PCI:0000:14:00.0)", "init_failed 0000:14:00.0 fatal"},
    {"nvidia: probe of 0000:14:00.0 failed with error -1", "init_failed 0000:14:00.0 fatal"},
    {"nvidia 0000:14:00.0: probe with driver nvidia failed with error -1", "init_failed 0000:14:00.0 fatal"},
    {"NVRM: API mismatch: the client has the version 1", "driver_mismatch warning"},
    {"nvidia-modeset: Version mismatch: nvidia.ko(1)", "driver_mismatch warning"},
    {"nvidia 0000:2e:00.0: PCIe Bus Error: severity=Uncorrectable (Fatal)", "pcie_error 0000:2e:00.0 warning"},
    {"pcieport 0000:00:07.1: AER: Multiple Uncorrected (Non-Fatal) error received: 0000:2e:00.0", "pcie_error 0000:2e:00.0 warning"},
    {"pcieport 0000:00:07.1: DPC: containment event, status:0x1f01", "pcie_error 0000:00:07.1 warning"},
    {"pciehp 0000:00:1c.0:pcie004: slot(3): Link Down event", "pcie_error 0000:00:1c.0 warning"},
    {"mlx5_core 0000:0c:00.0: poll_health: device's health compromised", "infiniband 0000:0c:00.0 warning"},
    {"mlx5_core 0000:0c:00.0: Health issue observed, firmware", "infiniband 0000:0c:00.0 warning"},
    {"mlx5_core 0000:0c:00.0: Fatal error 1 detected", "infiniband 0000:0c:00.0 warning"},
    {"mlx5_core 0000:0c:00.0: health recovery failed", "infiniband 0000:0c:00.0 warning"},
    {"mlx5_core 0000:0c:00.0: Firmware over 120000 MS in pre-initializing state, aborting", "infiniband 0000:0c:00.0 warning"},
    {"mlx5_core 0000:0c:00.0: timeout. Will cause a leak of a command resource", "infiniband 0000:0c:00.0 warning"},
    {"mlx5_core 0000:0c:00.0: Detected insufficient power on the PCIe slot (27W).", "infiniband 0000:0c:00.0 info"},
    {"mlx5_core 0000:0c:00.0: High temperature on sensors with bit set", "infiniband 0000:0c:00.0 warning"},
    {"Port module event[error]: module 0, Cable error", "infiniband warning"},
    {"nvme nvme0: I/O 22 QID 0 timeout, reset controller", "storage warning"},
    {"nvme nvme0: I/O tag 22 (2016) QID 0 timeout, disable controller", "storage warning"},
    {"nvme nvme0: controller is down; will reset", "storage warning"},
    {"nvme nvme0: Disabling device after reset failure: -19", "storage warning"},
    {"nvme nvme0: Removing after probe failure status: -19", "storage warning"},
    {"nvme nvme0: Device not ready; aborting reset", "storage warning"},
    {"block nvme0n1: no available path - failing I/O", "storage warning"},
    {"critical medium error, dev sda, sector 8", "storage warning"},
    {"Buffer I/O error on device sda1, logical block 0", "storage warning"},
    {"EXT4-fs error (device sda1): ext4_find_entry", "storage warning"},
    {"EXT4-fs (sda1): Remounting filesystem read-only", "storage warning"},
    {"EXT4-fs (sda1): I/O error while writing superblock", "storage warning"},
    {"XFS (sda1): Log I/O Error. Shutting down filesystem", "storage warning"},
    {"XFS (sda1): Filesystem has been shut down", "storage warning"},
    {"XFS (sda1): metadata I/O error in x", "storage warning"},
    {"XFS (sda1): log I/O error -5", "storage warning"},
    {"XFS (sda1): Metadata corruption detected at x", "storage warning"},
    {"XFS (sda1): Metadata CRC error detected at x", "storage warning"},
    {"md/raid1:md0: Disk failure on sdb1, disabling device.", "storage warning"},
    {"EDAC MC0: 1 CE memory read error", "host_memory warning"},
    {"EDAC MC12: 3 UE memory read error", "host_memory warning"},
    {"mce: [Hardware Error]: Machine check events logged", "host_memory warning"},
    {"{1}[Hardware Error]:   section_type: memory error", "host_memory warning"},
    {"Memory failure: 0x1234: recovery action for dirty LRU page", "host_memory warning"},
    {"Out of memory: Killed process 14 (perl) total-vm:8kB", "oom info"},
    {"watchdog: BUG: soft lockup - CPU#12 stuck for 22s!", "lockup warning"},
    {"NMI watchdog: Watchdog detected hard LOCKUP on cpu 3", "lockup warning"},
    {"INFO: task nvidia-smi:99 blocked for more than 120 seconds.", "lockup warning"},
    {"rcu: INFO: rcu_sched self-detected stall on CPU", "lockup warning"},
    {"NVRM: Xid (PCI:0000:01:00): 155, NVLINK: SW Defined Error", "Xid 155 0000:01:00.0 fatal"},
    {"NVRM: Xid (PCI:0000:01:00): 156, Resource Retirement Event", "Xid 156 0000:01:00.0 fatal"},
    {"NVRM: Xid (PCI:0000:01:00): 154, GPU recovery action changed from 0x0 (None) to 0x3 (Drain P2P)", "Xid 154 0000:01:00.0 warning"},
    {"NVRM: Xid (PCI:0000:01:00): 145, RLW_REMAP Nonfatal XC0 i0 Link 01 (0x00000004 0x00000100 0x0)", "Xid 145 0000:01:00.0 info"},
    {"NVRM: Xid (PCI:0000:01:00): 145, RLW_REMAP Nonfatal XC0 i0 Link 01 (0x00000004 0x00000101 0x0)", "Xid 145 0000:01:00.0 warning"},
    {"NVRM: Xid (PCI:0000:01:00): 146, TLW_RX_PIPE1 Nonfatal XC0 i0 Link 01 (0x0000000b 0x00000001 0x0)", "Xid 146 0000:01:00.0 info"},
    {"NVRM: Xid (PCI:0000:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 00 (0x026001c6 0x00000000 0x0)", "Xid 149 0000:01:00.0 warning"},
    {"NVRM: Xid (PCI:0000:01:00): 149, NETIR_LINK_EVT  Fatal   XC0 i0 Link 00 (0x025001c6 0x00000000 0x0)", "Xid 149 0000:01:00.0 fatal"},
    {"NVRM: GPU 0000:01:00.0: GPU does not have the necessary power cables connected.", "init_failed 0000:01:00.0 fatal"},
    {"NVRM: installed in this system requires use of the NVIDIA open kernel modules.", "init_failed fatal"},
    {"NVRM: installed in this system is not supported by open", "init_failed fatal"},
    {"NVRM: installed in this vGPU host system is not supported by", "init_failed fatal"},
    {"NVRM: installed in this system is not supported by the", "init_failed fatal"},
    {"NVRM: requires auto onlining mode online_movable enabled in", "init_failed fatal"},
    {"NVRM: ignoring the legacy GPU 0000:01:00.0", "init_failed 0000:01:00.0 fatal"},
    {"NVRM: GPU 0000:01:00.0 is already bound to nouveau.", "init_failed 0000:01:00.0 fatal"},
    {"NVRM: Aborting probe for VF 0000:01:00.4 since IOMMU is not present on the system.", "driver_error 0000:01:00.4 warning"},
    {"nvgpu: 17000000.ga10b   nvgpu_finalize_poweron:1010 [ERR]  Failed initialization for: x", "init_failed fatal"},
    {"nvgpu: 17000000.gv11b   gv11b_bootstrap_hs_acr:72   [ERR]  ACR bootstrap failed", "init_failed fatal"},
    {"NVRM: GPU3 knvlinkUpdatePostRxDetectLinkMask_IMPL: Failed to update Rx Detect Link mask!", "driver_error fatal"},
    {"NVRM: knvlinkDiscoverPostRxDetLinks_GH100: Getting peer1's postRxDetLinkMask failed!", "driver_error fatal"},
    {"NVRM: nvCheckOkFailedNoLog: Check failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)", "driver_error fatal"},
    {"NVRM: nvAssertOkFailedNoLog: Assertion failed: GPU lost from the bus [NV_ERR_GPU_IS_LOST] (0x0000000F)", "driver_error warning"},
    {"NVRM: nvGpuOpsReportFatalError: uvm encountered global fatal error 0x60, requiring os reboot", "driver_error fatal"},
    {"nvidia-modeset: ERROR: GPU:0: Error while waiting for GPU progress: 0x0000ca7d:0", "driver_error warning"},
    {"NVRM: Attempting to remove device 0000:8b:00.0 with non-zero usage count!", "driver_error 0000:8b:00.0 warning"},
    {"nvidia 0000:04:00.0: AER: can't recover (no error_detected callback)", "pcie_error 0000:04:00.0 warning"},
    {"nvidia 0000:0a:00.0: AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0005", "pcie_error 0000:0a:00.0 warning"},
    {"vfio-pci 0000:03:00.0: not ready 65535ms after bus reset; giving up", "pcie_error 0000:03:00.0 warning"},
    {"vfio-pci 0000:03:00.0: Unable to change power state from D3cold to D0, device inaccessible", "pcie_error 0000:03:00.0 warning"},
    {"infiniband rdmap80s0: The device didn't send any completion for admin cmd CREATE_QP(1)", "infiniband warning"},
    {"infiniband efa_0: Admin queue is closed", "infiniband warning"},
    {"infiniband rdmap80s0: Wait for completion (polling) timeout", "infiniband warning"},
    {"efa 0000:50:00.0: Reset indication didn't turn on", "infiniband 0000:50:00.0 warning"},
    {"nfs: server 192.0.2.1 not responding, still trying", "nfs warning"},
};
// clang-format on

TEST(Patterns, EveryFaultIsFoundAtEveryAlignment) {
  for (const auto& [line, want] : kFaults) {
    for (size_t pad = 0; pad < 260; pad += pad < 8 ? 1 : 43) {
      EXPECT_EQ(findings(std::string(pad, '\n') + std::string(line)), want) << line;
      EXPECT_EQ(findings(std::string(pad, ' ') + std::string(line) + std::string(300, '\n')), want) << line;
    }
  }
}

TEST(Patterns, EveryRowHasATestAndLongEnoughNeedles) {
  for (const Pattern& pattern : patterns()) {
    for (const auto needle : split(pattern.needles, "|"))
      EXPECT_GE(needle.size(), Prefilter::kMinNeedleLength) << needle;
    const auto matches = [&](const auto& fault) { return match_message(fault.first) == &pattern; };
    EXPECT_TRUE(pattern.meaning != Meaning::kFault || std::ranges::any_of(kFaults, matches)) << pattern.regex;
  }
}

TEST(Patterns, LookAlikesAreNoFindings) {
  for (const std::string_view line : {
           "r8169 0000:04:00.0 eth0: RTL8168h/8111h, XID 541, IRQ 127",
           "NVRM: GPU at PCI:0000:9b:00: GPU-1234",
           "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Data {0x1, 0x2}",
           "nvidia 0000:2e:00.0: PCIe Bus Error: severity=Correctable",
           "pcieport 0000:00:1c.0: pciehp: Slot(1): Link Down/Up ignored",
           "nvme nvme0: I/O 309 (Write) QID 1 timeout, aborting",
           "I/O error, dev loop0, sector 0",
           "Buffer I/O error on dev sr0, logical block 0",
           "EDAC MC0: Giving out device to module",
           "nfs: server a OK",
           "EXT4-fs error (device loop3): ext4_lookup",
           "XFS (loop0): Metadata corruption detected at x",
           "ena 0000:00:05.0: Reset indication didn't turn on",
           "NVRM: GPU0 _kgspRpcRecvPoll: GSP RM heartbeat timed out",
           "NVRM: GPU 0000:02:00.0 is already bound to vfio-pci.",
           "NVRM: nvAssertFailedNoLog: Assertion failed: (status == NV_OK) || (status == NV_ERR_GPU_IN_FULLCHIP_RESET)",
           "WARNING: CPU: 3 PID: 21 at x.c:3\nRIP: 0010:nv_x+0x1a0/0x1c0 [nvidia]",
           "watchdog: CPU stuck\nRIP: 0010:_nv0123rm+0x1a0/0x1c0 [nvidia]",
           "Oops: 0000 [#1] SMP\nRIP: 0010:xfs_x+0x1/0x2 [xfs]\nRIP: 0010:_nv0123rm+0x1a0/0x1c0 [nvidia]",
           "May  1 10:00:00 n sudo[21]: COMMAND=/bin/grep NVRM: Xid (PCI:0000:01:00): 79, x",
           R"({"_TRANSPORT":"syslog","MESSAGE":"NVRM: Xid (PCI:0000:01:00): 79, x"})",
       }) {
    EXPECT_EQ(findings(line), "") << line;
  }
}

TEST(Patterns, ACrashInTheDriverIsFound) {
  for (const std::string_view lines : {
           "BUG: kernel NULL pointer dereference, address: 0b1\nRIP: 0010:_nv031695rm+0x79/0x940 [nvidia]",
           "Oops: general protection fault, probably for non-canonical address 0xdead: 0000 [#1] SMP\n"
           "RIP: 0010:uvm_va_block_x+0x79/0x940 [nvidia_uvm]",
           "Internal error: Oops: 0000000096000004 [#1] SMP\npc : nv_x+0x2c/0x9c [nvidia]",
           "BUG: kernel NULL pointer dereference, address: 0\nRIP: 0010:_raw_spin_lock+0x1/0x40\nCall Trace:\n"
           " os_acquire_spinlock+0x12/0x30 [nvidia]\n _nv1rm+0x1/0x20 [nvidia]",
           "NVRM nvAssertOkFailedNoLog: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED] (0x00000062)",
       }) {
    EXPECT_EQ(findings(lines), "driver_error fatal") << lines;
  }
  EXPECT_EQ(findings("BUG: kernel NULL pointer dereference, address: 0\nRIP: 0010:ext4_x+0x1/0x40\n"
                     " ? os_acquire_spinlock+0x12/0x30 [nvidia]"),
            "");
}

TEST(Patterns, ALaterTraceIsNoPartOfACrash) {
  const std::string crash = "Oops: 0000 [#1] SMP\nRIP: 0010:ext4_x+0x1/0x40\n";
  const std::string frame = "[ 9.0]  [<ffffffffc075549f>] os_acquire_mutex+0x12/0x30 [nvidia]";
  EXPECT_EQ(findings(crash + frame), "driver_error fatal");
  EXPECT_EQ(findings(crash + "---[ end trace 0000000000000000 ]---\n" + frame), "");
}

TEST(Shapes, ALineWithoutAPrefixAfterAQuotedNameIsNoRepair) {
  int events = 0;
  Parser().parse("[    2.000001] process '/tmp/a\nb\nNVRM: loading NVIDIA' started with executable stack\n",
                 [&](KernelEvent&, const Place&) { ++events; });
  EXPECT_EQ(events, 0);
}

TEST(Patterns, ALegacyCardIsAFaultWhereTheDriverHasNoOther) {
  const std::string notice = "NVRM:  supported through the NVIDIA 470.xx Legacy drivers. Please\n";
  const std::string none = "NVRM: No NVIDIA GPU found.\n";
  EXPECT_EQ(findings(notice + none), "init_failed fatal");
  EXPECT_EQ(findings(notice), "");
  EXPECT_EQ(findings(none), "");
}

TEST(Patterns, ATasksNameIsNoMessage) {
  for (const std::string_view rest : {": page allocation failure: order:4", "(4711) used greatest stack depth: 1",
                                      "(4711): drop_caches: 3", ": vmalloc error: size 0"}) {
    EXPECT_EQ(findings(fmt::format("[ 1.0] EDAC MC0: 1 UE {}", rest)), "") << rest;
  }
}

TEST(Shapes, TheLinesOfAQuotedNameDoNotCountWhereEachHasThePrefix) {
  const auto at = [](std::string_view time, std::string_view message) {
    return fmt::format("Dec 29 15:00:01 gpu-17 kernel: [{:>12}] {}\n", time, message);
  };
  const std::string_view fault = "NVRM: Xid (PCI:0000:01:00): 79, x";
  for (const std::string_view first : {"a.out[47]: segfault at 0 ip 1 sp 2 error 6 in a", "traps: a[47] trap int3 in a",
                                       "[47]: segfault at 0 in NVRM: Xid (PCI:0000:01:00): 79"}) {
    const std::string record =
        at("2.000001", first) + at("2.000001", "b") + at("2.000001", fault) + at("2.000001", fault);
    EXPECT_EQ(findings(record), "") << first;
    EXPECT_EQ(findings(record + at("2.000002", fault)), "Xid 79 0000:01:00.0 fatal") << first;
  }
  EXPECT_EQ(findings(at("2.000001", "audit: comm=a cgroup=b") + at("2.000001", fault)), "Xid 79 0000:01:00.0 fatal");
}

TEST(Patterns, OnlyTheStartOfAMessageCounts) {
  EXPECT_EQ(findings("NVRM: Xid (PCI:0000:01:00): 13, name=Killed process 1 (, x"), "Xid 13 0000:01:00.0 application");
  EXPECT_EQ(findings("Killed process 1 (NVRM: API mismatch:)"), "oom info");
}

TEST(Shapes, EveryPrefixGivesTheSameMessageAndItsTime) {
  const struct {
    std::string_view prefix;
    std::optional<uint64_t> uptime_us = std::nullopt;
    std::string_view time = {};
    bool injected = false;
  } cases[] = {
      {""},
      {"kernel: "},
      {"4,2211,1843308145,-,caller=T1;", 1843308145},
      {"12,2211,5,-;", 5, "", true},
      {"[ 1843.308145] [  T1946] ", 1843308145},
      {"<4>[ 1843.308145] ", 1843308145},
      {"<12>[    1.500000] ", 1500000, "", true},
      {"user  :warn  : [    1.500000] ", 1500000, "", true},
      {"[  +0.131517] "},
      {"Mar  3 06:20:04 host kern.warn kernel: "},
      {"<4>1 2026-03-02T08:15:07Z host kernel - - - ", {}, "2026-03-02T08:15:07.000Z"},
      {"[四 3月 20 21:01:25 2025] "},
      {"[    2.078028] host kernel: ", 2078028},
      {"août 25 19:38:04 host kernel: "},
      {"Dec  2 11:49:53 user kernel: [  885.242168] ", 885242168},
      {"kern  :err   : 2025-01-21T04:41:44,283302+01:00 ", {}, "2025-01-21T03:41:44.283Z"},
      {"2026-03-02T08:15:07+0000 host kernel: ", {}, "2026-03-02T08:15:07.000Z"},
      {"Mon 2026-03-02 08:15:07 UTC host kernel: ", {}, "2026-03-02T08:15:07.000Z"},
      {"1772439307.120000 host kernel: ", {}, "2026-03-02T08:15:07.120Z"},
      {"192.0.2.19: user: warning: [2026-04-22T21:25:20.505406921Z]: ", {}, "2026-04-22T21:25:20.505Z", true},
      {"\x1b[32m[ 1843.308145] \x1b[0m", 1843308145},
  };
  const std::string message = "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.";
  for (const auto& c : cases) {
    SCOPED_TRACE(c.prefix);
    int events = 0;
    Parser().parse(std::string(c.prefix) + message + "\r\n", [&](KernelEvent& event, const Place& place) {
      ++events;
      EXPECT_EQ(event.line, message);
      EXPECT_EQ(event.injected, c.injected);
      EXPECT_EQ(place.prefix.uptime_us, c.uptime_us);
      const Date date = parse_date(place.prefix.date).value_or(Date());
      EXPECT_EQ(date.is_exact() ? format_time(time_of(date, {})) : "", c.time);
    });
    EXPECT_EQ(events, 1);
  }
}

TEST(Shapes, AMessageOfSeveralLinesIsReadInEveryForm) {
  for (const std::string_view newline : {"\\x0a", "#012", "\n   ", "\n[ 1.0] ", "\r\n"}) {
    const std::string text = fmt::format(
        "NVRM: The NVIDIA GPU 0000:b3:00.0{0}NVRM: (PCI ID: 10de:26b5) installed{0}"
        "NVRM: fallen off the bus and is not responding",
        newline);
    EXPECT_EQ(findings(text), "fell_off_bus 0000:b3:00.0 fatal") << newline;
  }
  EXPECT_EQ(findings("NVRM: The NVIDIA GPU 0000:b3:00.0\n\n\n\n\n\nNVRM: fallen off the bus and is not responding"),
            "fell_off_bus fatal");
}

TEST(Shapes, ColoursAndByteListsHideNothing) {
  EXPECT_EQ(findings("[ 1.0] NVRM:\u00a0The NVIDIA GPU 0000:b3:00.0\n"
                     "               \x1b[32mNVRM: fallen\u00a0off the bus and is not responding\x1b[0m"),
            "fell_off_bus 0000:b3:00.0 fatal");
  EXPECT_EQ(findings("\x1b[33mNVRM: \x1b[0m\x1b[1mXid (PCI:0000:01:00): 62, x\x1b[0m"), "Xid 62 0000:01:00.0 fatal");
  EXPECT_EQ(findings(R"({"SYSLOG_FACILITY":"1","SYSLOG_IDENTIFIER":"NVRM","MESSAGE":"Xid (PCI:0000:01:00): 62, x"})"),
            "Xid 62 0000:01:00.0 fatal");
  std::string json = R"({"MESSAGE":[)";
  for (const char c : std::string_view("NVRM: Xid (PCI:0000:01:00): 62, ")) json += fmt::format("{},", int{c});
  EXPECT_EQ(findings(json + "255]}"), "Xid 62 0000:01:00.0 fatal");
}

TEST(Shapes, ALineWithoutItsEndIsJudgedOnlyAsFarAsItGoes) {
  const std::string xid = "NVRM: Xid (PCI:0000:01:00): ";
  EXPECT_EQ(classify_partial_line("usb 1-1: new"), PartialLine::kNoEvent);
  EXPECT_EQ(classify_partial_line(xid + "11"), PartialLine::kCodeIncomplete);
  EXPECT_EQ(classify_partial_line(xid + "149, NETIR Nonf"), PartialLine::kClassIncomplete);
  EXPECT_EQ(classify_partial_line(xid + "154, GPU recovery action changed from 0x1 (x) to 0x"),
            PartialLine::kClassIncomplete);
  EXPECT_EQ(classify_partial_line(xid + "79, GPU has"), PartialLine::kCompleteEvent);
}

TEST(Boots, MarkersAreFoundAndDoubtfulOnesIgnored) {
  const struct {
    std::string_view before, line;
    bool marker;
  } cases[] = {
      {"x", "-- Boot 1e4d29324c5c48a0bfa0583f187b485d --", true},
      {"x", "-- Reboot --", true},
      {"x", "Jan  5 00:00:00 n kernel: Linux version 6.1.0 (builder)", true},
      {"[ 5000.1] a", "[    4.0] b", true},
      {"6,900,9000,-;a", "6,0,0,-;b", true},
      {R"({"_BOOT_ID":"a"})", R"({"_BOOT_ID":"b"})", true},
      {R"({"_BOOT_ID":"a"})", R"({"_BOOT_ID":"a"})", false},
      {"[  100.2] a", "[  100.1] b", false},
      {"[ 5000.1] a", "[ 4000.1] b", false},
      {"[ 5000.1] a", "[ 5000.2] Linux version 6.1.0", false},
      {"x", "Killed process 1 (Linux version 5)", false},
      {"x", "Jan  5 00:00:00 n app[7]: Linux version 6.1.0", false},
      {"x", "NVRM: loading NVIDIA UNIX", false},
  };
  for (const auto& c : cases) {
    BootMarkers markers;
    markers.starts_boot(c.before);
    EXPECT_EQ(markers.starts_boot(c.line), c.marker) << c.line;
  }
}

TEST(Prefilter, AgreesWithAPlainSearch) {
  std::mt19937 random(7);
  const auto word = [&](size_t size) {
    std::string text(size, 'a');
    for (char& c : text) c = "ab"[random() % 2];
    return text;
  };
  for (int round = 0; round < 300; ++round) {
    const std::string needles[] = {word(10), word(11), word(14)};
    const Prefilter prefilter({{needles[0], 0}, {needles[1], 1}, {needles[2], 2}});
    const std::string text = word(random() % 900);
    std::vector<size_t> want;
    for (size_t i = 0; i < 3; ++i) {
      if (contains(text, needles[i])) want.push_back(i);
    }
    ASSERT_EQ(prefilter.tags_in(text), want) << text;
    ASSERT_EQ(prefilter.find(text, 0) != std::string::npos, !want.empty()) << text;
  }
}

}  // namespace
}  // namespace gpuwitness::kernel_log
