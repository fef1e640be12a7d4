#include "kernel/patterns.h"

#include <re2/re2.h>

#include <array>
#include <bit>
#include <memory>
#include <mutex>

#include "core/text.h"
#include "kernel/prefilter.h"

namespace gpuwitness::kernel {
namespace {

using enum Kind;
using enum AddressFrom;

constexpr std::string_view kNoDisk = R"(loop|sr\d|fd\d)";

// clang-format off
constexpr Pattern kPatterns[] = {
    {kXid, kFirst, R"(NVRM: Xid \((?:PCI:)?ADDR[^)]*\): \d+)", "VRM: Xid ("},
    {kSxid, kFirst, R"(SXid \(PCI:ADDR\): \d+, )", "SXid (PCI:", R"(Data \{)"},
    {kFellOffBus, kFirst, "NVRM: GPU ADDR: GPU has fallen off the bus", "fallen off the bus"},
    {kFellOffBus, kFirst, "NVRM: GPU at ADDR has fallen off the bus", "fallen off the bus"},
    {kFellOffBus, kAbove, "NVRM: fallen off the bus and is not responding", "fallen off the bus"},
    {kInitFailed, kFirst, "NVRM: (?:GPU ADDR: )?(?:RmInitAdapter failed!|rm_init_adapter failed)",
     "RmInitAdapter failed|rm_init_adapter failed"},
    {kInitFailed, kFirst, R"(NVRM: BAR\d is \d+M @ 0x[0-9a-f]+ \(PCI:ADDR\))", "RM: BAR# is "},
    {kInitFailed, kFirst, "nvidia: probe of ADDR failed", "ia: probe of "},
    {kInitFailed, kFirst, "nvidia ADDR: probe with driver nvidia failed", "probe with driver nvidia"},
    {kDriverMismatch, kNone, "NVRM: API mismatch:", "API mismatch:"},
    {kDriverMismatch, kNone, "nvidia-(?:nvswitch|modeset): Version mismatch", "Version mismatch"},
    {kPcieError, kLast, "ADDR: (?:AER: )?PCIe Bus Error: severity=Uncorrect", "ty=Uncorrect"},
    {kPcieError, kLast, R"(ADDR: AER: (?:Multiple )?Uncorrect(?:ed|able) \((?:Non-)?Fatal\) error)", "Fatal) error"},
    {kPcieError, kLast, "ADDR: DPC: containment event", ": DPC: containment"},
    {kPcieError, kLast, R"(ADDR(?::pcie\d+)?: (?:pciehp: )?[Ss]lot\([^)]*\): Link Down)", "): Link Down", "/Up"},
    {kInfiniband, kFirst,
     R"(mlx5_core ADDR.*(?:device's health compromised|Health issue observed|Fatal error \d+ detected|)"
     "health recovery failed|in pre-initializing state, aborting|Will cause a leak of a command resource)",
     "health compromised|Health issue|Fatal error |health recovery failed|pre-initializing|a leak of a command"},
    {kInfiniband, kFirst,
     "mlx5_core ADDR.*(?:Detected insufficient power on the PCIe slot|High temperature on sensors)",
     "insufficient power|High temperature"},
    {kInfiniband, kFirst, R"((?:mlx5_core ADDR.*)?Port module event\[error\])", "ent[error]"},
    {kStorage, kNone,
     R"(nvme nvme\d+: (?:I/O .*timeout, (?:reset|disable) controller|controller is down|)"
     "Disabling device after reset failure|Removing after probe failure|Device not ready; aborting)",
     "timeout, reset|timeout, disable|ller is down|reset failure|probe failure|y; aborting"},
    {kStorage, kNone, R"(block nvme\w+: no available path - failing I/O)", "path - failing"},
    {kStorage, kNone, "(?:I/O|critical medium) error, dev ", "error, dev ", kNoDisk},
    {kStorage, kNone, "Buffer I/O error on dev(?:ice)? ", "Buffer I/O error", kNoDisk},
    {kStorage, kNone, R"(EXT4-fs error \(device)", "EXT4-fs error"},
    {kStorage, kNone, R"(EXT4-fs \([^)]+\): (?:Remounting filesystem read-only|I/O error while writing superblock))",
     "Remounting filesystem|I/O error while"},
    {kStorage, kNone,
     R"(XFS \([^)]+\): .*(?:Shutting down filesystem|has been shut down|(?:metadata|log) I/O error|)"
     "[Cc]orruption detected|CRC error detected)",
     "Shutting down|been shut down|a I/O error|g I/O error|orruption detected|CRC error detected"},
    {kStorage, kNone, R"(md/raid\S*: Disk failure on)", "Disk failure on"},
    {kHostMemory, kNone, R"(EDAC MC\d{1,2}: \d+ [CU]E )", "EDAC MC#: |EDAC MC##:"},
    {kHostMemory, kNone, R"(mce: \[Hardware Error\]:)", "[Hardware Error]:"},
    {kHostMemory, kNone, R"(\[Hardware Error\]: +section_type: memory error)", "[Hardware Error]:"},
    {kHostMemory, kNone, "Memory failure: 0x[0-9a-f]+:", "Memory failure: 0x"},
    {kOom, kNone, R"(Killed process \d+ \()", "Killed process "},
    {kLockup, kNone, R"(BUG: soft lockup - CPU#\d+)", "BUG: soft lockup"},
    {kLockup, kNone, "Watchdog detected hard LOCKUP", "hard LOCKUP"},
    {kLockup, kNone, R"(INFO: task .+:\d+ blocked for more than \d+ seconds)", "INFO: task "},
    {kLockup, kNone, R"(INFO: rcu_\w+ (?:self-detected stall|detected stalls))", "INFO: rcu_"},
    {kNfs, kNone, R"(nfs: server \S+ not responding)", "nfs: server "},

    {kNfs, kNone, R"(nfs: server \S+ OK)", "nfs: server ", {}, Meaning::kAllClear},
    {kXid, kNone, "NVRM: loading NVIDIA", "RM: loading NVIDIA", {}, Meaning::kDriverLoaded},
    {kXid, kFirst, "NVRM: GPU at (?:PCI:)?ADDR: GPU-[0-9a-fA-F-]+", "RM: GPU at ", {}, Meaning::kCardIdentity},
    {kXid, kFirst, "NVRM: The NVIDIA GPU ADDR", "The NVIDIA GPU ", {}, Meaning::kGpuAnnounced},
};
// clang-format on
static_assert(std::size(kPatterns) <= 64, "the prefilter reports patterns as bits of one word");

constexpr std::string_view kInOtherCase[] = {"nvrm: xid (",
                                             "NVRM: XID (",
                                             "sxid (pci:",
                                             "SXID (PCI:",
                                             "gpu has fallen off the bus",
                                             "GPU HAS FALLEN OFF THE BUS",
                                             "rminitadapter failed",
                                             "RMINITADAPTER FAILED"};

const Prefilter& prefilter() {
  static const Prefilter kPrefilter = [] {
    std::vector<Prefilter::Needle> needles;
    for (size_t i = 0; i < std::size(kPatterns); ++i) {
      for (const std::string_view text : split(kPatterns[i].needles, "|")) needles.push_back({text, uint64_t{1} << i});
    }
    // journalctl -o json hides a message that is not UTF-8 in a list of numbers, and splits an injected one.
    for (const std::string_view text : {R"(MESSAGE":[)", R"(MESSAGE": [)", R"(MESSAGE" : [)", R"(ILITY":"1")"})
      needles.push_back({text, 0});
    for (const std::string_view text : kInOtherCase) needles.push_back({text, 0});
    return Prefilter(std::move(needles));
  }();
  return kPrefilter;
}

std::unique_ptr<RE2> compile(std::string_view regex) {
  std::string source(regex);
  RE2::GlobalReplace(&source, "ADDR", R"([0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}(?:\\.[0-7])?)");
  RE2::Options options(RE2::Latin1);  // otherwise '.' refuses the bytes of a strange process name
  options.set_max_mem(1 << 20);
  return std::make_unique<RE2>(source, options);
}

// A pattern is compiled when its needle first shows up: most never do.
struct Compiled {
  std::once_flag once;
  std::unique_ptr<RE2> regex;
  std::unique_ptr<RE2> unless;
};

std::optional<Match> match_pattern(size_t index, std::string_view line) {
  static std::array<Compiled, std::size(kPatterns)> all;
  const Pattern& pattern = kPatterns[index];
  Compiled& compiled = all[index];
  std::call_once(compiled.once, [&] {
    compiled.regex = compile(pattern.regex);
    if (!pattern.unless.empty()) compiled.unless = compile(pattern.unless);
  });
  const re2::StringPiece text(line.data(), line.size());
  re2::StringPiece found;
  for (size_t from = 0; compiled.regex->Match(text, from, line.size(), RE2::UNANCHORED, &found, 1);) {
    const auto start = static_cast<size_t>(found.data() - line.data());
    from = start + found.size();
    if (!compiled.unless || !compiled.unless->Match(text, from, line.size(), RE2::ANCHOR_START, nullptr, 0)) {
      return Match{&pattern, start, from};
    }
  }
  return std::nullopt;
}

// "sudo[2167]: ... grep 'NVRM: Xid'" is a program's line, not the kernel's.
bool names_a_program(std::string_view text) {
  for (size_t end = text.find("]: "); end != std::string_view::npos; end = text.find("]: ", end + 1)) {
    size_t start = end;
    while (start > 0 && is_digit(text[start - 1])) --start;
    if (start > 0 && start < end && text[start - 1] == '[') return true;
  }
  return false;
}

}  // namespace

std::span<const Pattern> patterns() { return kPatterns; }

std::optional<Match> match_line(std::string_view line) {
  std::optional<Match> best;
  for (uint64_t candidates = prefilter().tags_in(line); candidates != 0; candidates &= candidates - 1) {
    const auto index = static_cast<size_t>(std::countr_zero(candidates));
    if (best && kPatterns[index].meaning != Meaning::kFault) break;
    const auto match = match_pattern(index, line);
    if (match && (!best || match->start < best->start)) best = match;
  }
  if (best && names_a_program(line.substr(0, best->start))) return std::nullopt;
  return best;
}

bool has_changed_case(std::string_view line) {
  return std::ranges::any_of(kInOtherCase, [&](std::string_view text) {
    return contains(line, text) && !names_a_program(before(line, text));
  });
}

size_t find_candidate(std::string_view text, size_t from) { return prefilter().find(text, from); }

}  // namespace gpuwitness::kernel
