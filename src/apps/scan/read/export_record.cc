#include "apps/scan/read/export_record.h"

#include <algorithm>
#include <span>

#include "apps/scan/read/log_reader.h"
#include "base/text.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kMaxMessageBytes = 65536;
constexpr size_t kMaxFieldBytes = 253;

// The best first.
constexpr std::string_view kMessageNames[] = {"message", "@message", "msg",  "line",        "log",
                                              "content", "body",     "_raw", "textpayload", "event.original"};
constexpr std::string_view kHostNames[] = {"_hostname", "host.hostname", "host.name",     "hostname",
                                           "node_name", "nodename",      "node.name",     "node",
                                           "host",      "instance",      "logstreamname", "@logstream"};
constexpr std::string_view kDateNames[] = {"__realtime_timestamp", "@timestamp", "timestamp", "time", "ts", "date"};
constexpr std::string_view kProgramNames[] = {"syslog_identifier", "syslog.identifier", "ident", "process.name"};
constexpr std::string_view kTransportNames[] = {"_transport", "transport"};
constexpr std::string_view kSourceNames[] = {"job", "app",      "service",   "source",
                                             "tag", "filename", "file.path", "facility"};

// SIZE_MAX if the field has none of the names.
size_t rank_of(std::string_view name, std::span<const std::string_view> names) {
  for (size_t rank = 0; rank < names.size(); ++rank) {
    if (!name.ends_with(names[rank])) continue;
    if (name.size() == names[rank].size() || name[name.size() - names[rank].size() - 1] == '.') return rank;
  }
  return SIZE_MAX;
}

bool names_kernel_log(std::string_view source) {
  return source == "kernel" || source == "kern" || source.ends_with("kmsg") || source.ends_with("dmesg") ||
         source.ends_with("/kern.log");
}

// Unix time comes in seconds, milliseconds, microseconds or nanoseconds.
std::string readable_date(const std::string& date) {
  const std::string digits = replace_all(date, ".", "") + "000";
  const auto milliseconds =
      before(date, ".").size() >= 10 ? parse_integer<int64_t>(digits.substr(0, 13)) : std::nullopt;
  return milliseconds ? format_time(Time(Duration(*milliseconds))) : date;
}

}  // namespace

void ExportRecord::Choice::offer(std::string_view other, size_t other_rank) {
  if (other_rank >= rank || other.empty()) return;
  value = other;
  rank = other_rank;
}

void ExportRecord::set(std::string_view name, std::string_view value) {
  // A search marks its matches in a copy of the message, and a shipper has a host of its own.
  if (name.starts_with("highlight.") || contains(name, "agent.")) return;
  size_t message_rank = rank_of(name, kMessageNames);
  if (message_rank == SIZE_MAX && LogReader::has_needle(value)) message_rank = std::size(kMessageNames);
  message_.offer(value.substr(0, kMaxMessageBytes), message_rank);

  value = value.substr(0, kMaxFieldBytes);
  if (value.size() > 2 && value.starts_with('"') && value.ends_with('"')) value = value.substr(1, value.size() - 2);
  host_.offer(name.ends_with("instance") ? before(value, ":") : value, rank_of(name, kHostNames));
  date_.offer(value, rank_of(name, kDateNames));
  // CloudWatch Logs Insights leaves out the zone, which is UTC.
  if (name == "@timestamp" && value.size() == std::string_view("2026-03-03 01:06:40.000").size() &&
      date_.value == value)
    date_.value += "Z";
  program_.offer(value, rank_of(name, kProgramNames));
  transport_.offer(value, rank_of(name, kTransportNames));
  if (rank_of(name, kSourceNames) != SIZE_MAX && names_kernel_log(value)) is_from_kernel_source_ = true;
}

void ExportRecord::inherit(const ExportRecord& group) {
  host_.offer(group.host_.value, group.host_.rank);
  program_.offer(group.program_.value, group.program_.rank);
  transport_.offer(group.transport_.value, group.transport_.rank);
  if (date_.value.empty()) date_ = group.date_;
  is_from_kernel_source_ = is_from_kernel_source_ || group.is_from_kernel_source_;
}

std::string ExportRecord::message() const { return replace_all(trim(message_.value), "\n", "\\n"); }

Envelope ExportRecord::envelope() const {
  Envelope envelope{.date = readable_date(date_.value), .program = program_.value};
  constexpr std::string_view kProgramsTransports[] = {"stdout", "syslog", "journal", "audit", "driver"};
  const bool is_programs = std::ranges::count(kProgramsTransports, transport_.value) > 0;
  const bool names_kernel = program_.value == "kernel" || (program_.value.empty() && is_from_kernel_source_);
  if (transport_.value == "kernel" || (names_kernel && !is_programs)) {
    envelope.writer = Envelope::Writer::kKernel;
  } else if (is_programs || !program_.value.empty()) {
    envelope.writer = Envelope::Writer::kProgram;
  }
  return envelope;
}

bool ExportRecord::can_be_made_of(const std::vector<std::string>& names) {
  const auto has = [&](std::span<const std::string_view> wanted) {
    return std::ranges::any_of(names, [&](const std::string& name) { return rank_of(name, wanted) != SIZE_MAX; });
  };
  return has(kMessageNames) && (has(kHostNames) || has(kDateNames));
}

}  // namespace gpuwitness::scan
