#include "apps/scan/read/parsed_line.h"

#include "apps/scan/read/line_origin.h"
#include "base/text.h"
#include "model/pci.h"
#include "sources/kernel_log/parser/journal_entry.h"
#include "sources/kernel_log/parser/plain_text.h"

namespace gpuwitness::scan {
namespace {

// For a log without any prefix, as dmesg -t prints it: "NVRM: ...", "pci 0000:3b:00.0: ...".
bool is_unmistakable(std::string_view message) {
  std::string_view device = after(message.substr(0, 40), " ");
  return message.starts_with("NVRM: ") || message.starts_with("Linux version ") ||
         (consume_pci(device) && device.starts_with(": "));
}

}  // namespace

ParsedLine::ParsedLine(std::string_view line, const Envelope& envelope) : text(line), writer_(envelope.writer) {
  std::string_view program = envelope.program;
  const auto entry = kernel_log::parse_journal_entry(line);
  if (entry) {
    date_ = entry->date;
    plain_ = entry->message;
    prefix = {.known = true, .uptime_us = entry->uptime_us, .date = date_, .host = journal_host(line)};
    prefix.injected = entry->injected;
    message = plain_;
    program = entry->program;
    writer_ = entry->from_kernel_log ? Envelope::Writer::kKernel : Envelope::Writer::kProgram;
  } else {
    if (!kernel_log::is_plain(line)) {
      plain_ = kernel_log::to_plain(line);
      text = plain_;
    }
    prefix = kernel_log::parse_prefix(text);
    message = text.substr(prefix.size);
  }
  if (writer_ == Envelope::Writer::kProgram && !program.empty()) {
    message_ = std::string(program).append(": ").append(message);
    message = message_;
  }
}

bool ParsedLine::has_relative_time() const {
  return prefix.known && prefix.date.empty() && text.starts_with('[') && trim(text.substr(1)).starts_with('+');
}

bool ParsedLine::is_kernels() const {
  if (writer_ != Envelope::Writer::kUnknown) return writer_ == Envelope::Writer::kKernel;
  if (prefix.has_kernel_tag || prefix.sequence || is_unmistakable(message) || has_relative_time()) return true;
  const std::string_view head = text.substr(0, prefix.size);
  if (prefix.uptime_us) {
    // Other programs count their seconds in brackets too, with fewer digits.
    const std::string_view fraction = after(after(head, "["), ".");
    return fraction.find_first_not_of("0123456789") >= 6;
  }
  if (!prefix.known || trim(message).empty() || message.starts_with('[')) return false;
  const bool is_dmesg_iso = prefix.date.size() > 26 && prefix.date[19] == ',';
  const bool is_dmesg_ctime = trim(head).ends_with(']') && prefix.date.size() >= 20 && !is_digit(prefix.date[0]) &&
                              prefix.date[prefix.date.size() - 5] == ' ';  // it ends in the year
  return is_dmesg_iso || is_dmesg_ctime || (head.starts_with('<') && prefix.date.empty());
}

}  // namespace gpuwitness::scan
