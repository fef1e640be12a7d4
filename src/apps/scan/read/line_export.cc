#include "apps/scan/read/line_export.h"

#include "base/csv.h"
#include "base/text.h"
#include "base/time.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kMaxHeaderBytes = 65536;

std::optional<ExportRecord> parse_tailed_line(std::string_view line) {
  std::string_view rest = line;
  if (!consume_time(rest) || !rest.starts_with(' ')) return std::nullopt;
  ExportRecord record;
  record.set("timestamp", line.substr(0, line.size() - rest.size()));
  rest = trim(rest);
  if (consume(rest, "{") && contains(rest, "} ")) {
    for (const std::string& label : split_csv(before(rest, "} ")))
      record.set(lower(before(label, "=")), after(label, "="));
    record.set("message", after(rest, "} "));
    return record;
  }
  const kernel_log::Prefix inner = kernel_log::parse_prefix(after(rest, " "));
  if (!inner.known || (inner.date.empty() && !after(rest, " ").starts_with('['))) return std::nullopt;
  record.set("logstreamname", before(rest, " "));
  record.set("message", after(rest, " "));
  return record;
}

// "Tue 2026-03-03 03:12:09.000000 UTC [s=1f;i=2a;b=...]"
bool is_verbose_heading(std::string_view line) {
  return !line.starts_with(' ') && contains(line, " [s=") && contains(line, ";b=");
}

}  // namespace

std::optional<LineExport> LineExport::starting_at(std::string_view line) {
  if (line.size() > kMaxHeaderBytes || line.starts_with('{')) return std::nullopt;
  if (line.starts_with("__CURSOR=") || line.starts_with("__REALTIME_TIMESTAMP=") || is_verbose_heading(line))
    return LineExport(Form::kFields);
  if (parse_tailed_line(line)) return LineExport(Form::kTail);
  for (const char separator : kCsvSeparators) {
    if (ExportRecord::can_be_made_of(split_csv(lower(line), separator))) return LineExport(Form::kCsv, separator);
  }
  return std::nullopt;
}

std::optional<ExportRecord> LineExport::read_row(std::string_view line) {
  if (names_.empty()) {
    names_ = split_csv(lower(line), separator_);
    return ExportRecord();
  }
  const std::vector<std::string> cells = split_csv(line, separator_);
  if (cells.size() != names_.size()) return std::nullopt;
  ExportRecord record;
  for (size_t i = 0; i < cells.size(); ++i) record.set(names_[i], cells[i]);
  return record;
}

std::optional<ExportRecord> LineExport::read_field(std::string_view line) {
  if (!trim(line).empty() && !is_verbose_heading(line)) {
    record_.set(lower(before(trim(line), "=")), contains(line, "=") ? after(trim(line), "=") : trim(line));
    return std::nullopt;
  }
  ExportRecord ended = std::exchange(record_, {});
  record_.set("date", before(trim(line), " [s="));
  return ended;
}

std::optional<ExportRecord> LineExport::read(std::string_view line) {
  auto record = form_ == Form::kFields ? read_field(line)
                : form_ == Form::kCsv  ? read_row(line)
                                       : parse_tailed_line(line);
  if (!record && form_ != Form::kFields) {
    record.emplace().set("message", trim(line));  // such as a part of a message that has several lines
  }
  return record && record->has_message() ? record : std::nullopt;
}

}  // namespace gpuwitness::scan
