#include "apps/scan/read/telemetry.h"

#include <re2/re2.h>

#include "base/text.h"
#include "catalog/wording.h"
#include "health/gpu_checks/peers.h"
#include "sources/kernel_log/parser/dates.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kMaxTelemetryGpus = 256;
constexpr size_t kMaxTelemetryRuns = 10000;
// After this many rounds, it is enough to look every few seconds.
constexpr uint64_t kRoundsAllObserved = 100;
constexpr Duration kMinObservationGap = 5s;
constexpr Duration kLoopInterval = 5s;  // of nvidia-smi -l without a number
constexpr Duration kMaxRoundLength = 500ms;

// A spreadsheet writes "3/2/2026 8:15" or "02.03.2026 08:15:07".
std::string with_year_first(const std::string& text) {
  static const RE2 kYearLast(R"((\d\d?)([./-])(\d\d?)[./-](\d{4}|\d\d),? (.*))");
  int first = 0;
  int second = 0;
  int year = 0;
  std::string separator;
  std::string time_of_day;
  if (!RE2::FullMatch(text, kYearLast, &first, &separator, &second, &year, &time_of_day)) return text;
  const bool is_day_first = separator == "." || first > 12;
  return fmt::format("{}-{}-{} {}", year < 100 ? 2000 + year : year, is_day_first ? second : first,
                     is_day_first ? first : second, time_of_day);
}

std::string local_text(Time time) {
  const kernel_log::Date date = kernel_log::local_date(time);
  return fmt::format("{}-{:02}-{:02} {}", date.year.value_or(0), date.month, date.day,
                     format_time(Time(date.time_of_day)).substr(11, 8));
}

}  // namespace

Telemetry::Telemetry(gpu::SavedCsv csv, SavedLog& log, const Rules& rules)
    : csv_(std::move(csv)), log_(log), rules_(rules), settings_{.policy = rules.policy, .reads_log = false} {
  health::Changes changes;
  std::ignore = health::apply(state_, settings_, Boot{"saved"}, {}, changes);
}

std::optional<Time> Telemetry::time_in(const gpu::SavedCsv::Row& row) {
  const auto date = kernel_log::parse_date(with_year_first(row.time));
  if (date && date->precision < 24h) return kernel_log::time_of(*date, rules_.now + 24h);
  const std::string padded = "00:" + row.time;
  std::string_view rest = padded;
  const auto in_hour = consume_time_of_day(rest);
  if (!in_hour || !rest.empty()) return std::nullopt;
  clock_ = std::max(clock_, Clock::kMinutesAndSeconds);
  const Time time = std::chrono::floor<std::chrono::hours>(latest_) + *in_hour;
  return time + 1s < latest_ ? time + 1h : time;
}

bool Telemetry::begins_round(const gpu::SavedCsv::Row& row, const std::optional<Time>& time) const {
  if (!row.gpu.empty()) return std::ranges::count(round_.rows, row.gpu, &gpu::SavedCsv::Row::gpu) > 0;
  return !time || !round_.time || std::chrono::abs(*time - *round_.time) > kMaxRoundLength;
}

void Telemetry::read(std::string_view line, uint64_t number) {
  // A loop in a script repeats the header, and files are joined.
  if (!is_digit(line.empty() ? '0' : line[0])) {
    if (auto header = gpu::SavedCsv::with_header(line)) {
      end_round();
      has_joined_files_ = has_joined_files_ || *header != csv_;
      csv_ = std::move(*header);
      return;
    }
  }
  auto row = csv_.split(line);
  if (!row && !trim(line).empty() && is_digit(trim(line)[0])) ++unread_rows_;
  if (!row || std::ranges::all_of(row->cells, &std::string::empty)) return;
  ++rows_;
  if (host_.value_or(row->host) != row->host)
    disorder_ = "it has the readings of several hosts; save each host's in a file of its own";
  host_ = row->host;
  const auto time = time_in(*row);
  if (begins_round(*row, time) || round_.rows.size() == kMaxTelemetryGpus) end_round();
  if (round_.rows.empty()) round_ = {.time = time, .line = number};
  round_.rows.push_back(std::move(*row));
}

// A step back by an hour is the end of summer time.
void Telemetry::check_order(Time time) {
  const Duration step = time - latest_;
  const bool repeats_time = step == 0ms && contains(round_.rows[0].time, ".") && round_.rows[0].time.size() > 20;
  const bool has_same_gpus =
      round_.rows.size() == last_observed_.rows.size() && round_.rows[0].gpu == last_observed_.rows[0].gpu;
  const bool goes_back = step < -1s && (std::chrono::abs(step + 1h) > 10min || !has_same_gpus);
  if (step > health::kMaxSampleGap) {
    ++long_gaps_;
    time_in_gaps_ += step;
  }
  if ((repeats_time || goes_back) && disorder_.empty())
    disorder_ = fmt::format("at line {}, its time does not go on; sort it by timestamp, and keep one host to a file",
                            round_.line);
}

void Telemetry::end_round() {
  if (round_.rows.empty()) return;
  if (!round_.time && rounds_ == 0) clock_ = Clock::kInterval;
  const Time time = round_.time.value_or(latest_ + rules_.interval.value_or(kLoopInterval));
  if (start_) check_order(time);
  if (!start_) start_ = latest_ = time;
  uptime_ += std::max(time - latest_, 1ms);
  latest_ = time;
  ++rounds_;
  if (rounds_ <= kRoundsAllObserved || std::chrono::abs(time - observed_at_) >= kMinObservationGap) {
    observe(round_, time);
    last_observed_ = std::move(round_);
  }
  round_ = {};
}

void Telemetry::observe(const Round& round, Time time) {
  const Moment now{time, 24h + uptime_};  // long past the grace period of a boot
  Snapshot snapshot{.at = time, .started = now.uptime, .boot = "saved"};
  snapshot.gpus.reserve(round.rows.size());
  for (size_t position = 0; position < round.rows.size(); ++position) {
    const gpu::SavedCsv::Row& row = round.rows[position];
    const std::string name = row.gpu.empty() ? std::to_string(position) : row.gpu;
    auto known = std::ranges::find(gpus_, name);
    if (known == gpus_.end() && gpus_.size() == kMaxTelemetryGpus) continue;
    if (known == gpus_.end()) known = gpus_.insert(known, name);
    const auto index = parse_integer<uint8_t>(name).value_or(static_cast<uint8_t>(known - gpus_.begin()));
    snapshot.gpus.push_back(csv_.readings_of(row, stand_in_address(index)));
  }
  snapshot.sort_gpus();

  health::Changes changes;
  std::ignore = health::apply(state_, settings_, std::move(snapshot), now, changes);
  for (const Incident& incident : changes.opened) opened_at_[incident.id] = round.line;
  for (const Incident& incident : changes.closed) keep(incident);
  observed_at_ = time;
  ++observations_;
}

void Telemetry::keep(const Incident& incident) {
  const auto opened = opened_at_.extract(incident.id);
  // Rows and cells that are not there for a while may only have been left out. A real loss prints an error, or lasts.
  const auto lost = std::ranges::find_if(last_observed_.rows, [](const gpu::SavedCsv::Row& row) {
    return std::ranges::count(row.cells, "[GPU is lost]") + std::ranges::count(row.cells, "[Unknown Error]") > 0;
  });
  const bool is_absence =
      incident.kind == Kind::kMissing || incident.kind == Kind::kPartial || incident.kind == Kind::kBlind;
  const bool lasts = !incident.closed && incident.kind != Kind::kBlind && !has_joined_files_ && disorder_.empty();
  if ((is_absence && !lasts && lost == last_observed_.rows.end()) || log_.runs.size() >= kMaxTelemetryRuns) return;

  Run run{.finding = finding_of(incident)};
  run.finding.line = opened ? opened.mapped() : 0;
  if (clock_ == Clock::kDates) {
    run.first.date = local_text(catalog::onset_of(incident));
    run.last.date = local_text(incident.last_seen);
  }
  log_.runs.push_back(std::move(run));
}

void Telemetry::note_what_was_judged() {
  using enum Field;
  const auto has_all = [&](std::initializer_list<Field> fields) {
    return std::ranges::all_of(fields, [&](Field field) { return csv_.has(field); });
  };
  const Duration length = latest_ - start_.value_or(latest_);
  const auto& thresholds = rules_.policy.thresholds;
  if (unread_rows_ > 1 && 10 * unread_rows_ > rows_) disorder_ = "many of its rows have other columns than its header";
  if (!disorder_.empty()) log_.problems.push_back(about(log_.file, disorder_));
  if (clock_ == Clock::kDates && start_ && !rules_.window.overlaps(*start_, latest_))
    log_.problems.push_back(about(log_.file, fmt::format("its readings are of another time: {} to {}",
                                                         local_text(*start_), local_text(latest_))));
  if (rounds_ > 1 && 2 * long_gaps_ >= rounds_)
    log_.problems.push_back(
        about(log_.file,
              "its readings are too far apart to show a slow or stalled GPU; take one at least every five minutes"));
  if (long_gaps_ > 0) {
    log_.assumptions.push_back(fmt::format("nothing happened in the gaps of the saved readings, {} of {}",
                                           format_duration(time_in_gaps_), format_duration(length)));
  }
  std::vector<std::string> unjudged;
  if (!has_all({kUtilization, kSmClock, kPower}) || gpus_.size() < 2 ||
      length < thresholds.duration(catalog::Threshold::kSlowFor))
    unjudged.emplace_back("slow (which needs utilization.gpu, clocks.sm and power.draw of two GPUs, for minutes)");
  if (!has_all({kUtilization, kMemoryUtilization}) || gpus_.size() < 2 ||
      length < thresholds.duration(catalog::Threshold::kStalledFor))
    unjudged.emplace_back(
        "stalled (which needs utilization.gpu and utilization.memory of two GPUs, for a quarter of an hour)");
  if (!unjudged.empty())
    log_.assumptions.push_back("the saved readings cannot show whether a GPU was " + join(unjudged, " or "));
  if (clock_ == Clock::kInterval && rounds_ > 1) {
    log_.assumptions.push_back(fmt::format("readings without a time are {} apart; give another with --interval",
                                           format_duration(rules_.interval.value_or(kLoopInterval))));
  }

  const bool shows_health =
      has_all({kUtilization, kSmClock, kPower}) || has_all({kUtilization, kMemoryUtilization}) ||
      std::ranges::any_of(std::array{kThrottleReasons, kEccUncorrected, kRemapFailed, kRecoveryAction},
                          [&](Field field) { return csv_.has(field); });
  if ((shows_health && rounds_ > 0) || !log_.runs.empty()) {
    log_.content = std::max(log_.content, Content::kDriverAnswers);
  } else {
    log_.problems.push_back(
        about(log_.file,
              "its readings show too little; save nvidia-smi --format=csv -l 5 --query-gpu=timestamp,pci.bus_id,name,"
              "utilization.gpu,utilization.memory,clocks.sm,power.draw,power.limit,clocks_throttle_reasons.active"));
  }
}

void Telemetry::finish() {
  end_round();
  // A single reading is judged as the agent would judge it if it stayed the same.
  while (observations_ > 0 && observations_ < health::kInARow) {
    uptime_ += 1ms;
    observe(last_observed_, latest_);
  }
  for (const Incident& incident : health::make_report(state_, settings_, {latest_, 24h + uptime_}).incidents)
    keep(incident);
  note_what_was_judged();
}

}  // namespace gpuwitness::scan
