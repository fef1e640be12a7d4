#include "sources/kernel_log/parser/partial_line.h"

#include <fmt/core.h>

#include "base/text.h"
#include "sources/kernel_log/parser/details.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::kernel_log {
namespace {

PartialLine classify_event(const KernelEvent& event) {
  const int code = event.code.value_or(0);
  const bool ends_with_code = event.code && event.line.ends_with(fmt::format("): {}", code));
  if (ends_with_code) return PartialLine::kCodeIncomplete;

  const bool sxid_lacks_severity = event.kind == Kind::kSxid && event.stated == KernelEvent::Stated::kNothing;
  const bool nvlink_lacks_severity = event.kind == Kind::kXid && is_nvlink5_xid(code) && !contains(event.line, " Link");
  const bool lacks_recovery_action = event.is_recovery_change() && !contains(after(event.line, ") to 0x"), " ");
  if (sxid_lacks_severity || nvlink_lacks_severity || lacks_recovery_action) return PartialLine::kClassIncomplete;
  return PartialLine::kCompleteEvent;
}

}  // namespace

PartialLine classify_partial_line(std::string_view line) {
  line = trim(line.substr(trim(line).rfind('\0') + 1));
  PartialLine result = PartialLine::kNoEvent;
  Parser(Parser::Mode::kSaved).parse(line, [&](KernelEvent& event, const Place&) { result = classify_event(event); });
  if (result != PartialLine::kNoEvent) return result;
  const bool ends_before_code = contains(line, "NVRM: Xid") && !contains(after(line, "NVRM: Xid"), ",");
  return ends_before_code ? PartialLine::kCodeIncomplete : PartialLine::kNoEvent;
}

}  // namespace gpuwitness::kernel_log
