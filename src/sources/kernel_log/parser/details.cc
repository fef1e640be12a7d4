#include "sources/kernel_log/parser/details.h"

#include <re2/re2.h>

#include <algorithm>
#include <climits>

#include "base/text.h"

namespace gpuwitness::kernel_log {
namespace {

// A program chooses its own name, but the kernel cuts it to this length. The patterns below are longer on purpose,
// so that a name cannot match one.
constexpr size_t kMaxProcessNameLength = 15;

int consume_code(std::string_view& text) {
  const int code = consume_integer<int>(text).value_or(INT_MAX);
  consume(text, ", ");
  return code;
}

// "pid=876767, name=ray::WorkerDict, "
void read_process(std::string_view text, KernelEvent& event) {
  if (!consume(text, "pid=")) return;
  event.pid = consume_integer<int>(text);
  if (!event.pid || !consume(text, ", name=")) return;
  const std::string_view process = before(text, ", ");
  if (process != "<unknown>") event.process = sanitize(process, 4 * kMaxProcessNameLength);
}

// The subcodes of Xids 144 to 149 for which NVIDIA's catalog advises neither an action nor an investigation, or leaves
// the decision to an Xid 154. A subcode is the unit that the line names, and bits of its second hexadecimal word.
struct HarmlessSubcode {
  std::string_view unit;
  uint32_t bits;
};
constexpr HarmlessSubcode kHarmless[] = {
    {"SAW_MVB", 0x24},         {"RLW_REMAP", 0x300}, {"RLW_RSPCOL", 0x1}, {"RLW_SRC_TRACK", 0xe},
    {"RLW_TAGSTATE", 0x10001}, {"TLW_CTRL", 0x1},    {"TLW_RX", 0x1},     {"TLW_TX", 0x1},
};

bool is_harmless(std::string_view unit, uint32_t status) {
  if (unit == "NETIR_MFDE_EVENT") return status == 3;  // a number here, not bits
  return status != 0 && std::ranges::any_of(kHarmless, [&](const HarmlessSubcode& row) {
           return unit.starts_with(row.unit) && (status & ~row.bits) == 0;
         });
}

// "RLW_SRC_TRACK Nonfatal XC0 i0 Link 04 (0x00000007 0x00000002 ..."
void read_nvlink5(std::string_view text, KernelEvent& event) {
  static const RE2 kNonfatal(R"(Nonfatal +XC\d +i\d +Link)", RE2::Latin1);
  static const RE2 kWords(R"((\w+) +(?:Nonfatal|Fatal) +XC\d +i\d +Link +-?\d+ \(0x(\w+) 0x(\w+))", RE2::Latin1);
  const re2::StringPiece piece(text.data(), text.size());
  const bool nonfatal = RE2::PartialMatch(piece, kNonfatal);
  if (nonfatal) event.stated = KernelEvent::Stated::kNonfatal;
  std::string unit;
  uint32_t info = 0;
  uint32_t status = 0;
  if (!RE2::PartialMatch(piece, kWords, &unit, RE2::Hex(&info), RE2::Hex(&status))) return;
  if (nonfatal && is_harmless(unit, status)) event.symptom = Symptom::kNvlinkHarmless;
  // Bits 20 to 25 say why a link went down. For these two reasons NVIDIA advises no reset.
  const uint32_t reason = info >> 20 & 0x3f;
  if (unit.starts_with("NETIR_LINK_") && (reason == 0x26 || reason == 0x28))
    event.symptom = Symptom::kNvlinkDownWithoutReset;
}

// Intel's "Request device [41:00.0]" or "[0x41:0x00.0]", and AMD's "device=41:00.0". Newer kernels add the domain.
std::optional<Pci> iommu_address(std::string_view message) {
  static const RE2 kAddress(R"(device(?: \[|=)(\w{4}:)?(?:0x)?(\w\w):(?:0x)?(\w\w\.\d))", RE2::Latin1);
  std::string domain;
  std::string bus;
  std::string device;
  if (!RE2::PartialMatch({message.data(), message.size()}, kAddress, &domain, &bus, &device)) return std::nullopt;
  return parse_pci((domain.empty() ? "0000:" : domain) + bus + ":" + device);
}

void read_xid(std::string_view text, KernelEvent& event) {
  const int code = consume_code(text);
  event.code = code;
  read_process(text, event);
  const re2::StringPiece piece(text.data(), text.size());
  if (is_nvlink5_xid(code)) {
    read_nvlink5(text, event);
  } else if (code == kRecoveryXid) {
    static const RE2 kChange(R"(changed from 0x([0-9a-f]+) \([^)]*\) to 0x([0-9a-f]+))", RE2::Latin1);
    uint32_t from = 0;
    uint32_t to = 0;
    if (RE2::PartialMatch(piece, kChange, RE2::Hex(&from), RE2::Hex(&to))) {
      event.recovery_from = from;
      event.recovery_to = to;
    }
  }
}

void read_sxid(std::string_view text, KernelEvent& event) {
  event.code = consume_code(text);
  if (text.starts_with("Fatal,") || text.starts_with("Severity 1")) {
    event.stated = KernelEvent::Stated::kFatal;
  } else if (text.starts_with("Non-fatal,") || text.starts_with("Correctable,") || text.starts_with("Severity 0")) {
    event.stated = KernelEvent::Stated::kNonfatal;
  }
}

// "1440763 (perl) total-vm:..."
void read_oom(std::string_view text, KernelEvent& event) {
  event.pid = consume_integer<int>(text);
  consume(text, " (");
  text = text.substr(0, kMaxProcessNameLength + 1);
  event.process = sanitize(text.substr(0, text.rfind(')')));
}

}  // namespace

void read_details(std::string_view message, const Pattern& pattern, KernelEvent& event) {
  event.kind = pattern.kind;
  event.symptom = pattern.symptom;
  if (pattern.kind == Kind::kXid && pattern.meaning == Meaning::kFault) {
    std::string_view rest = after(message, "(");
    consume(rest, "PCI:");
    event.pci = consume_pci(rest);
    return read_xid(after(rest, "): "), event);
  }
  if (pattern.address == AddressFrom::kFirst) event.pci = first_pci(message);
  if (pattern.address == AddressFrom::kLast) event.pci = last_pci(message);
  if (pattern.address == AddressFrom::kIommu) event.pci = iommu_address(message);
  // The cause of a failed start belongs to the same incident as the failure. Other symptoms are faults of their own.
  if (pattern.symptom != Symptom::kNone && pattern.kind != Kind::kInitFailed) event.subject = name(pattern.symptom);
  if (event.kind == Kind::kNfs) event.subject = sanitize(before(after(message, "server "), " "), 255);
  if (event.kind == Kind::kSxid) read_sxid(after(message, "): "), event);
  if (event.kind == Kind::kOom) read_oom(after(message, "process "), event);
}

}  // namespace gpuwitness::kernel_log
