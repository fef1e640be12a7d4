#include "kernel/details.h"

#include <re2/re2.h>

#include <climits>

#include "core/text.h"

namespace gpuwitness::kernel {
namespace {

// A program chooses its own name, but gets only this much room. The patterns below are longer on purpose.
constexpr size_t kLongestProcessName = 15;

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
  if (process != "<unknown>") event.process = printable(process, 4 * kLongestProcessName);
}

void read_xid(std::string_view text, KernelEvent& event) {
  const int code = consume_code(text);
  event.code = code;
  read_process(text, event);
  const re2::StringPiece piece(text.data(), text.size());
  if (code >= 144 && code <= 150) {
    static const RE2 kNonfatal(R"(Nonfatal +XC\d +i\d +Link)", RE2::Latin1);
    if (RE2::PartialMatch(piece, kNonfatal)) event.stated = KernelEvent::Stated::kNonfatal;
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
  text = text.substr(0, kLongestProcessName + 1);
  event.process = printable(text.substr(0, text.rfind(')')));
}

}  // namespace

void read_details(std::string_view line, const Match& match, KernelEvent& event) {
  const std::string_view text = line.substr(match.start);
  event.kind = match.pattern->kind;
  if (match.pattern->address == AddressFrom::kFirst) event.pci = first_pci(text.substr(0, match.end - match.start));
  if (match.pattern->address == AddressFrom::kLast) event.pci = last_pci(text);
  if (event.kind == Kind::kNfs) event.subject = printable(before(after(text, "server "), " "), 255);
  if (match.pattern->meaning != Meaning::kFault) return;
  if (event.kind == Kind::kXid) read_xid(after(text, "): "), event);
  if (event.kind == Kind::kSxid) read_sxid(after(text, "): "), event);
  if (event.kind == Kind::kOom) read_oom(after(text, "process "), event);
}

}  // namespace gpuwitness::kernel
