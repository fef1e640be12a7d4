#include "sources/kernel_log/parser/journal_entry.h"

#include "base/json_codec.h"
#include "base/text.h"

namespace gpuwitness::kernel_log {
namespace {

// A field is text, a list of bytes if it is not UTF-8, or a list of those if it was given twice.
std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  std::string text;
  if (!value.is_array()) return text;
  for (const Json& item : value) {
    text += item.is_number_integer() ? std::string(1, static_cast<char>(item.get<int>())) : text_of(item) + "\n";
  }
  return text;
}

}  // namespace

std::optional<JournalEntry> parse_journal_entry(std::string_view line) {
  if (!line.starts_with('{')) return std::nullopt;
  const auto json = parse_json(line);
  if (!json || !json->contains("MESSAGE")) return std::nullopt;
  const auto field = [&](const char* key) { return json->contains(key) ? text_of(json->at(key)) : ""; };

  JournalEntry entry{.message = field("MESSAGE"), .cursor = field("__CURSOR"), .program = field("SYSLOG_IDENTIFIER")};
  entry.from_kernel_log = !json->contains("_TRANSPORT") || field("_TRANSPORT") == "kernel";
  entry.injected = parse_integer<int>(field("SYSLOG_FACILITY")).value_or(0) != 0;
  // journald takes "NVRM: " at the start of such a record for the name of a program.
  if (const std::string& tag = entry.program; entry.injected && !tag.empty() && tag != "kernel") {
    const std::string pid = field("SYSLOG_PID");
    entry.message = tag + (pid.empty() ? "" : "[" + pid + "]") + ": " + entry.message;
  }
  entry.uptime_us = parse_integer<uint64_t>(field("_SOURCE_MONOTONIC_TIMESTAMP"));
  if (!entry.uptime_us) entry.uptime_us = parse_integer<uint64_t>(field("__MONOTONIC_TIMESTAMP"));
  if (const auto time = parse_integer<int64_t>(field("__REALTIME_TIMESTAMP"))) {
    entry.date = format_time(Time(Duration(*time / 1000)));
  }
  return entry;
}

}  // namespace gpuwitness::kernel_log
