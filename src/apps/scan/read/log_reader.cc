#include "apps/scan/read/log_reader.h"

#include <cstring>

#include "apps/scan/read/driver_answers.h"
#include "apps/scan/read/fabric_manager_log.h"
#include "apps/scan/read/line_origin.h"
#include "base/text.h"
#include "sources/kernel_log/parser/dates.h"

namespace gpuwitness::scan {
namespace {

using kernel_log::Prefix;

constexpr uint64_t kMaxLinesBeforeReadings = 10;
constexpr size_t kMaxSections = 10000;
constexpr size_t kMaxProblemsOfLog = 5;
constexpr size_t kMaxLookedAtBytes = 16384;
constexpr std::string_view kUnsignedModule = "unsigned module loading";

const kernel_log::Prefilter& saved_log_needles() {
  static const kernel_log::Prefilter kPrefilter = [] {
    std::vector<std::string_view> needles = {kUnsignedModule, "creation time: "};
    for (const auto& more :
         {BootFollower::needles(), JobLog::needles(), fabric_manager_needles(), driver_answer_needles()})
      needles.insert(needles.end(), more.begin(), more.end());
    return kernel_log::make_prefilter(needles);
  }();
  return kPrefilter;
}

std::string_view line_around(std::string_view text, size_t offset) {
  const size_t start = text.substr(0, offset).rfind('\n') + 1;
  return before(text.substr(start), "\n");
}

std::string_view last_line_of(std::string_view text) { return line_around(text, text.size() - 1); }

}  // namespace

bool LogReader::has_needle(std::string_view text) {
  return saved_log_needles().find(text, 0) != std::string_view::npos;
}

LogReader::LogReader(SavedLog log, const Rules& rules) : rules_(rules), log_(std::move(log)) {
  log_.boots.emplace_back();
  runs_.emplace(log_, rules_);
}

void LogReader::note_problem(std::string_view cause) {
  std::string problem = about(log_.file, cause);
  if (log_.problems.size() < kMaxProblemsOfLog && std::ranges::count(log_.problems, problem) == 0)
    log_.problems.push_back(std::move(problem));
}

void LogReader::end_log() {
  if (telemetry_) std::exchange(telemetry_, nullptr)->finish();
  end_query();
  if (parser_.case_changed()) note_problem("it has a fault in capitals or in lower case; scan the original log");
  log_.hints = std::exchange(job_, {}).finish();
  done_.push_back(std::move(log_));
}

void LogReader::begin_section(const BugReportOutline::Section& section) {
  const bool is_new_report = outline_.is_open() && outline_.host().empty() && !log_.report.empty();
  const bool stays_without_kernel_lines = section.name.empty() && log_.section.empty() && !is_new_report;
  if (stays_without_kernel_lines || done_.size() >= kMaxSections) return;
  SavedLog next{
      .file = log_.file, .path = log_.path, .host = log_.host, .section = section.name, .report = log_.report};
  next.collected = log_.collected;
  next.utc_offset = is_new_report ? std::nullopt : log_.utc_offset;
  next.is_of_earlier_boot = section.is_of_earlier_boot;
  next.boots.emplace_back();
  end_log();
  log_ = std::move(next);
  runs_.emplace(log_, rules_);
  parser_ = kernel_log::Parser(kernel_log::Parser::Mode::kSaved);
  boots_ = {};
}

uint64_t LogReader::read(std::string_view block, uint64_t first_line, const Envelope& envelope,
                         const Diversion& divert) {
  uint64_t newlines = 0;
  while (!block.empty()) {
    const std::string_view text = block.substr(0, outline_.next_piece(block));
    block.remove_prefix(text.size());
    if (const auto section = outline_.read(text)) begin_section(*section);
    const bool has_just_named_itself = !outline_.host().empty() && text.starts_with("uname: ");
    if (has_just_named_itself) {
      if (!telling_name(outline_.host()).empty()) log_.host = outline_.host();
      log_.collected = outline_.date();
      log_.report = log_.file + "\n" + log_.host + "\n" + log_.collected;
      log_.utc_offset = kernel_log::parse_date(log_.collected).value_or(kernel_log::Date()).utc_offset;
    }
    newlines += read_piece({text, envelope, divert}, first_line + newlines);
  }
  return newlines;
}

uint64_t LogReader::read_piece(const Piece& piece, uint64_t first_line) {
  if (telemetry_) continue_telemetry(piece.text, first_line);
  const bool may_be_header = !telemetry_ && log_.content == Content::kNothing && outline_.host().empty() &&
                             parser_.newlines() < kMaxLinesBeforeReadings;
  if (auto csv = may_be_header ? gpu::SavedCsv::with_header(before(piece.text, "\n")) : std::nullopt) {
    telemetry_ = std::make_unique<Telemetry>(std::move(*csv), log_, rules_);
    continue_telemetry(after(piece.text, "\n"), first_line + 1);
  }
  continue_query(piece.text, first_line);
  look_for_kernel_line(piece);
  if (log_.file.ends_with("stat")) look_for_boot_time(piece.text);
  const uint64_t newlines_before = parser_.newlines();
  const auto number_of = [&](const kernel_log::Place& place) { return first_line + place.line - newlines_before - 1; };
  const bool admits_first = look_at(piece, before(piece.text, "\n"), first_line);
  const auto admits = [&](const kernel_log::Place& place) {
    return place.offset == 0 ? admits_first : look_at(piece, place.text, number_of(place));
  };
  const auto add_event = [&](KernelEvent& event, const kernel_log::Place& place) {
    note_content(Content::kKernelLog);
    Prefix prefix = place.prefix;
    prefix.date = date_of(prefix, piece.envelope);
    runs_->add(event, prefix, number_of(place));
  };
  parser_.parse(piece.text, add_event, {saved_log_needles(), admits});

  const uint64_t newlines = parser_.newlines() - newlines_before;
  const uint64_t last_line = first_line + newlines - (piece.text.ends_with('\n') ? 1 : 0);
  if (last_line > last_looked_at_) look_at(piece, last_line_of(piece.text), last_line);
  return newlines;
}

// A syslog may have only a few of the kernel's lines.
void LogReader::look_for_kernel_line(const Piece& piece) {
  constexpr int kMaxTries = 100;
  size_t at = 0;
  for (int tries = 0; tries < kMaxTries && log_.content != Content::kKernelLog; ++tries) {
    at = piece.text.find("kernel", at + 1);
    if (at == std::string_view::npos) return;
    if (ParsedLine(line_around(piece.text, at).substr(0, kMaxLookedAtBytes), piece.envelope).is_kernels())
      note_content(Content::kKernelLog);
  }
}

// In a copy of /proc/stat.
void LogReader::look_for_boot_time(std::string_view text) {
  const std::string_view seconds = text.starts_with("btime ") ? after(text, " ") : after(text, "\nbtime ");
  if (!seconds.empty()) log_.booted = trim(before(seconds.substr(0, 20), "\n"));
}

// dmesg -H gives a date only to the first line of each minute.
void LogReader::recall_minute(std::string_view earlier_lines, uint64_t count) {
  for (; count > 0 && !earlier_lines.empty(); --count) {
    const std::string_view text = last_line_of(earlier_lines);
    earlier_lines.remove_suffix(std::min(text.size() + 1, earlier_lines.size()));
    if (const ParsedLine line(text); !line.prefix.date.empty()) {
      last_date_ = line.prefix.date;
      break;
    }
  }
  minute_ = last_date_;
}

// A log service's own time has a year and a zone. But where it is far from the line's, it is when the line was shipped.
std::string_view LogReader::date_of(const Prefix& prefix, const Envelope& envelope) const {
  if (envelope.date.empty()) return prefix.date.empty() ? minute_ : prefix.date;
  const auto own = kernel_log::parse_date(prefix.date);
  const auto shipped = kernel_log::likely_time(envelope.date, rules_.now);
  if (!own) return envelope.date;
  if (own->is_exact() || !shipped) return prefix.date;
  const Duration distance = std::chrono::abs(kernel_log::time_of(*own, *shipped + 24h) - *shipped);
  const bool differs_only_by_zone = distance < 15h && (distance + 1min) % 15min < 2min;
  return differs_only_by_zone ? envelope.date : prefix.date;
}

bool LogReader::look_at(const Piece& piece, std::string_view text, uint64_t number) {
  const uint64_t lines_skipped = number - std::min(std::exchange(last_looked_at_, number) + 1, number);
  const ParsedLine line(text.substr(0, kMaxLookedAtBytes), piece.envelope);
  if (piece.divert && !is_in_bug_report() && piece.divert(line, number)) return false;

  minute_.clear();
  const auto offset = static_cast<size_t>(text.data() - piece.text.data());
  if (line.has_relative_time()) recall_minute(piece.text.substr(0, offset), lines_skipped);
  Prefix prefix = line.prefix;
  prefix.date = date_of(prefix, piece.envelope);
  if (!prefix.date.empty()) last_date_ = prefix.date;
  boots_.read(line, prefix.date, number, log_.boots);

  if (!line.is_kernels()) {
    read_other_line(line, prefix, number);
    if (!query_ || query_line_ != number) return piece.envelope.writer != Envelope::Writer::kProgram;
    continue_query(piece.text.substr(std::min(offset + text.size() + 1, piece.text.size())), number + 1);
    return false;
  }
  note_content(Content::kKernelLog);
  if (line.message.starts_with("Lockdown: ") && contains(line.message, kUnsignedModule))
    log_.refused_unsigned_module = true;
  // The other sections of a bug report give local time without saying which that is.
  if (!log_.report.empty() && contains(line.prefix.date, "T")) {
    if (const auto date = kernel_log::parse_date(line.prefix.date); date && date->utc_offset)
      log_.utc_offset = date->utc_offset;
  }
  return true;
}

void LogReader::read_other_line(const ParsedLine& line, const Prefix& prefix, uint64_t number) {
  if (read_fabric_manager_line(line.message, prefix, number, *runs_)) return note_content(Content::kOtherProgram);
  if (const std::string_view zone = trim(line.text); zone.starts_with("Time zone: ")) {  // from timedatectl
    const auto date = kernel_log::parse_date("2000-01-01 00:00 " + std::string(before(after(zone, ", "), ")")));
    if (date) log_.utc_offset = date->utc_offset;
  }
  if (line.text.starts_with("client_loop: ") || line.text.starts_with("packet_write_wait: ") ||
      (line.text.starts_with("Connection to ") && contains(line.text, "closed by remote host")))
    note_problem("the connection broke while it was saved; save it again");
  if (line.text.starts_with("creation time: ")) log_.installed = trim(after(line.text, ": ")).substr(0, 64);
  if (auto query = number > query_last_line_ ? gpu::SavedQueryParser::starting_at(line.text) : nullptr) {
    end_query();
    query_ = std::move(query);
    query_line_ = query_last_line_ = number;
    return;
  }
  const auto failure = judge_failure_message(line.text);
  if (!failure) {
    note_problem(failure.error().message);
  } else if (const std::optional<Finding>& finding = *failure) {
    add_driver_finding(*finding, prefix.date.empty() ? log_.collected : prefix.date, number);
  } else if (job_.read(line.text.starts_with('{') ? line.message : line.text, prefix.date, number)) {
    note_content(Content::kOtherProgram);
  }
}

void LogReader::continue_query(std::string_view lines, uint64_t first_line) {
  for (uint64_t number = first_line; query_ && !lines.empty(); ++number) {
    const std::string_view line = before(lines, "\n");
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
    if (!query_->read(line)) return end_query();
    query_last_line_ = number;
  }
}

void LogReader::continue_telemetry(std::string_view lines, uint64_t first_line) {
  uint64_t number = first_line;
  for (const std::string_view line : split(lines, "\n")) telemetry_->read(line, number++);
}

void LogReader::end_query() {
  if (!query_) return;
  gpu::SavedQuery query = std::exchange(query_, nullptr)->finish();
  if (!query.problem.empty()) note_problem(query.problem);
  // With -d it leaves out most readings, and with -u all GPUs.
  const bool is_whole = std::ranges::any_of(query.gpus, [](const GpuSnapshot& gpu) { return !gpu.uuid.empty(); });
  if (is_whole) note_content(Content::kDriverAnswers);
  if (is_whole && query.gpus.size() < query.attached_gpus) {
    note_problem(fmt::format("nvidia-smi shows {} of its {} GPUs here; save all of nvidia-smi -q", query.gpus.size(),
                             query.attached_gpus));
  }
  const std::string date = log_.collected.empty() ? query.timestamp : log_.collected;
  for (Finding& finding : judge_readings(std::move(query.gpus), rules_.policy))
    add_driver_finding(std::move(finding), date, query_line_);
}

// A bug report runs nvidia-smi many times, and each run repeats the same failure.
void LogReader::add_driver_finding(Finding finding, std::string_view date, uint64_t number) {
  note_content(Content::kDriverAnswers);
  const auto is_repeat = [&](const Run& run) { return run.finding.key() == finding.key(); };
  if (!log_.report.empty() && std::ranges::any_of(log_.runs, is_repeat)) return;
  runs_->add(std::move(finding), {.date = date}, number);
}

std::vector<SavedLog> LogReader::finish() {
  if (outline_.is_open())
    note_problem(
        "the bug report stops before its end, as it does when a GPU hangs; run nvidia-bug-report.sh --safe-mode");
  end_log();
  return std::move(done_);
}

}  // namespace gpuwitness::scan
