#include "apps/scan/host_history.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "apps/scan/hosts.h"
#include "apps/scan/read/driver_answers.h"
#include "apps/scan/runs.h"
#include "base/text.h"

namespace gpuwitness::scan {
namespace {

constexpr Duration kLoggerDelay = 2s;      // between two loggers' dates for one line
constexpr Duration kWidestZoneGap = 15h;   // between a date with a zone and a guess at the same date without one
constexpr size_t kMaxRunsCompared = 2000;  // of one kind, code and address

// A run on the timeline.
struct PlacedRun {
  Run* run;
  const SavedLog* log;
  size_t source;  // the same for a log and its rotated forms, which cannot repeat each other
  std::optional<Instant> first;
  std::optional<Instant> last;
  bool boot_followed = false;
};

// Evidence that a boot began at about this time.
struct BootStart {
  Instant instant;
  Duration uncertainty;
  const SavedLog* log;
};

std::string stamp_text(const Stamp& stamp) {
  if (!stamp.date.empty()) return sanitize(stamp.date, 64);
  if (!stamp.uptime_us) return "";
  return fmt::format("{}.{:03} s after boot", *stamp.uptime_us / 1000000, *stamp.uptime_us / 1000 % 1000);
}

bool has_same_message(const Run& a, const Run& b) {
  return a.first_message == b.first_message || a.last_message == b.last_message;
}

// Whether two sources hold the same lines here, in whole or in part.
bool is_copy(const PlacedRun& a, const PlacedRun& b) {
  if (a.source == b.source) return false;
  const bool are_dated = a.first && a.last && b.first && b.last;
  const auto overlap_within = [&](Duration slack) {
    return !are_dated || (a.first->time <= b.last->time + slack && b.first->time <= a.last->time + slack);
  };
  const Run& x = *a.run;
  const Run& y = *b.run;
  if (x.first.uptime_us && x.last.uptime_us && y.first.uptime_us && y.last.uptime_us) {
    const bool overlaps = *x.first.uptime_us <= *y.last.uptime_us && *y.first.uptime_us <= *x.last.uptime_us;
    const bool shares_a_line = x.first.uptime_us == y.first.uptime_us || x.last.uptime_us == y.last.uptime_us;
    return (are_dated ? overlaps : shares_a_line) && overlap_within(kWidestZoneGap);
  }
  if (are_dated && overlap_within(kLoggerDelay)) return true;
  // One report's logs were saved at one time, so the same words in the same boot are the same line.
  const bool are_of_one_report = !a.log->report.empty() && a.log->report == b.log->report;
  const bool have_own_dates = !x.first.date.empty() && !y.first.date.empty();
  return are_of_one_report && !have_own_dates && a.boot_followed == b.boot_followed && has_same_message(x, y) &&
         overlap_within(kWidestZoneGap);
}

// Sorts first what has the most trusted date.
auto trust_of(const PlacedRun& placed) { return std::pair(!placed.first, placed.first.value_or(Instant()).basis); }

// Sorts by time, then by the place in the logs. What has no date comes last.
auto order_of(const PlacedRun& placed) {
  return std::tuple(placed.first ? placed.first->time : Time::max(), !placed.boot_followed, placed.log,
                    placed.run->finding.line);
}

// The same lines, as one or more sources hold them.
struct Episode {
  std::vector<const PlacedRun*> copies;
  std::vector<const PlacedRun*> runs;  // only those whose dates are the most trusted
  uint64_t count = 0;
  bool boot_followed = false;
  Finding worst;
};

Episode episode_of(const std::vector<const PlacedRun*>& copies) {
  Episode episode{.copies = copies, .worst = copies[0]->run->finding};
  std::map<size_t, uint64_t> counts;  // by source
  const auto best_trust = trust_of(*std::ranges::min(copies, {}, [](const PlacedRun* one) { return trust_of(*one); }));
  for (const PlacedRun* copy : copies) {
    const Finding& finding = copy->run->finding;
    counts[copy->source] += finding.count;
    episode.count = std::max(episode.count, counts[copy->source]);
    episode.boot_followed = episode.boot_followed || copy->boot_followed;
    if (trust_of(*copy) == best_trust) episode.runs.push_back(copy);
    if (is_worse(finding, episode.worst)) take_judgement(episode.worst, finding);
    if (episode.worst.uuid.empty()) episode.worst.uuid = finding.uuid;
    episode.worst.drill = episode.worst.drill || finding.drill;  // only some shapes show it
  }
  return episode;
}

// `runs` share kind, code and address, and are in order.
std::vector<Episode> episodes_of(const std::vector<const PlacedRun*>& runs) {
  std::vector<size_t> group(runs.size());
  std::iota(group.begin(), group.end(), 0);
  const size_t compared = std::min(runs.size(), kMaxRunsCompared);
  for (size_t i = 0; i < compared; ++i) {
    for (size_t j = 0; j < i; ++j) {
      if (group[i] == group[j] || !is_copy(*runs[i], *runs[j])) continue;
      const auto [kept, merged] = std::minmax({group[i], group[j]});
      std::ranges::replace(group, merged, kept);
    }
  }
  std::map<size_t, std::vector<const PlacedRun*>> copies;
  for (size_t i = 0; i < runs.size(); ++i) copies[group[i]].push_back(runs[i]);
  std::vector<Episode> episodes;
  episodes.reserve(copies.size());
  for (const auto& [first, members] : copies) episodes.push_back(episode_of(members));
  return episodes;
}

class HistoryBuilder {
 public:
  HistoryBuilder(std::span<SavedLog* const> logs, const Window& window, Timeline& timeline)
      : logs_(logs), window_(window), timeline_(timeline) {}

  HostHistory build() {
    survey_boots();
    place_runs();
    std::ranges::sort(placed_, {}, order_of);
    std::map<EventKey, std::vector<const PlacedRun*>> by_key;
    for (const PlacedRun& placed : placed_) {
      if (!is_disproved(placed)) by_key[placed.run->finding.key()].push_back(&placed);
    }
    for (const auto& [key, runs] : by_key) add_findings(runs);

    std::ranges::sort(found_, {}, [](const Found& found) { return order_of(*found.first); });
    const bool has_refused_module = std::ranges::any_of(logs_, &SavedLog::refused_unsigned_module);
    for (Found& found : found_) {
      if (has_refused_module) blame_secure_boot(found.finding);
      history_.findings.push_back(finish(found));
    }
    for (SavedLog* log : logs_) log->runs = {};
    return std::move(history_);
  }

 private:
  struct Found {
    Finding finding;
    const PlacedRun* first;
    const PlacedRun* last;
  };

  void survey_boots() {
    find_boot_starts();
    find_covered_time();
    for (const BootStart& start : starts_) {
      const Time time = start.instant.time;
      const bool is_inside = window_.since && time - start.uncertainty > *window_.since && window_.overlaps(time, time);
      if (!is_inside || (history_.booted && *history_.booted <= time)) continue;
      history_.booted = time;
      history_.booted_in = start.log->file;
    }
  }

  void find_boot_starts() {
    for (const SavedLog* log : logs_) {
      for (const BootSpan& boot : log->boots) {
        for (const Stamp* stamp : {&boot.first, &boot.last, &boot.clock}) note_boot_start(*stamp, *log);
        if (boot.driver_loaded) note_boot_start(*boot.driver_loaded, *log);
        const auto first = timeline_.instant_of(boot.first.date, *log);
        if (first && boot.is_seen_to_start) starts_.push_back({*first, 0s, log});
      }
      for (const Run& run : log->runs) note_boot_start(run.first, *log);
    }
  }

  void find_covered_time() {
    bool has_undated_log = false;
    for (const SavedLog* log : logs_) {
      if (log->content != Content::kKernelLog) continue;
      for (const BootSpan& boot : log->boots) {
        for (const Stamp* stamp : {&boot.first, &boot.last}) {
          const auto instant = instant_of(*stamp, boot, *log);
          has_undated_log = has_undated_log || !instant;
          if (!instant) continue;
          history_.first_line = std::min(history_.first_line.value_or(instant->time), instant->time);
          history_.last_line = std::max(history_.last_line.value_or(instant->time), instant->time);
          if (window_.is_set()) timeline_.rely_on(*instant);
        }
      }
    }
    if (has_undated_log) history_.first_line = history_.last_line = std::nullopt;
  }

  // The kernel's clock drifts, and syslog dates the first lines of a boot late.
  void note_boot_start(const Stamp& stamp, const SavedLog& log) {
    const auto start = timeline_.boot_time_by(stamp, log);
    if (!start || !stamp.uptime_us) return;
    starts_.push_back({*start, 1min + Duration(*stamp.uptime_us / 1000 / 100), &log});
    if (*stamp.uptime_us % 1000000 != 0) boot_time_by_uptime_[*stamp.uptime_us] = *start;  // else any boot may have it
  }

  // By another log's copy of one of its lines, by its own lines, or by the report that it is in.
  std::optional<Instant> find_boot_time(const BootSpan& boot, const SavedLog& log) const {
    std::vector<const Stamp*> stamps = {&boot.last};
    for (const Run& run : log.runs) {
      if (&log.boots[run.boot] == &boot) stamps.push_back(&run.first);
    }
    if (boot.driver_loaded) stamps.push_back(&*boot.driver_loaded);
    for (const Stamp* stamp : stamps) {
      const auto copy = boot_time_by_uptime_.find(stamp->uptime_us.value_or(0));
      if (copy != boot_time_by_uptime_.end()) return copy->second;
    }
    const bool is_running_boot = &boot == &log.boots.back() && !contains(log.file, "var/log/");
    for (const SavedLog* other : logs_) {
      const auto booted = timeline_.instant_of(other->booted, *other);
      if (booted && is_running_boot && other->report == log.report) return booted;
    }
    return timeline_.boot_time_by(boot.clock, log);
  }

  std::optional<Instant> instant_of(const Stamp& stamp, const BootSpan& boot, const SavedLog& log) {
    if (const auto own = timeline_.instant_of(stamp.date, log)) return own;
    if (!stamp.uptime_us) return std::nullopt;
    if (!boot_times_.contains(&boot)) boot_times_[&boot] = find_boot_time(boot, log);
    std::optional<Instant> instant = boot_times_[&boot];
    if (!instant) return std::nullopt;
    timeline_.rely_on(*instant);
    instant->time += Duration(*stamp.uptime_us / 1000);
    instant->basis = Instant::Basis::kUptime;
    return instant;
  }

  // A wrong yes would make a present fault look like history.
  bool is_followed_by_boot(const PlacedRun& placed) const {
    const SavedLog& log = *placed.log;
    if (log.is_of_earlier_boot) return true;
    if (placed.run->boot + 1 < log.boots.size()) {
      const auto next = timeline_.instant_of(log.boots[placed.run->boot + 1].first.date, log);
      const bool is_newest_first = next && placed.last && next->time < placed.last->time;
      if (!is_newest_first) return true;
    }
    return placed.last && std::ranges::any_of(starts_, [&](const BootStart& start) {
             const bool is_one_clock =
                 start.instant.basis == placed.last->basis ||
                 (start.instant.basis == Instant::Basis::kExactDate && placed.last->basis == Instant::Basis::kUptime);
             return start.instant.time > placed.last->time + start.uncertainty + (is_one_clock ? 30s : kWidestZoneGap);
           });
  }

  void place_runs() {
    std::map<std::string, size_t> sources;
    for (SavedLog* log : logs_) {
      const std::string name =
          join({without_rotation(log->file), without_rotation(log->path), log->section, log->report}, "\n");
      const size_t source = sources.try_emplace(name, sources.size()).first->second;
      for (Run& run : log->runs) {
        const BootSpan& boot = log->boots[run.boot];
        PlacedRun placed{&run, log, source, instant_of(run.first, boot, *log), instant_of(run.last, boot, *log)};
        if (placed.first && placed.last && placed.last->time < placed.first->time) {
          std::swap(placed.first, placed.last);  // across a new year
          std::swap(run.first, run.last);
        }
        placed.boot_followed = is_followed_by_boot(placed);
        placed_.push_back(placed);
        if (run.finding.pci && !run.finding.uuid.empty()) cards_[*run.finding.pci].insert(run.finding.uuid);
      }
    }
  }

  // The driver's load may be in another log than its failure.
  bool is_disproved(const PlacedRun& placed) {
    if (!is_disproved_by_driver_load(placed.run->finding) || !placed.last) return false;
    for (const SavedLog* log : logs_) {
      for (const BootSpan& boot : log->boots) {
        const auto loaded = boot.driver_loaded ? instant_of(*boot.driver_loaded, boot, *log) : std::nullopt;
        if (loaded && loaded->time > placed.last->time + kLoggerDelay) return true;
      }
    }
    return false;
  }

  bool is_in_window(const PlacedRun& placed) const {
    if (placed.first && placed.last) return window_.overlaps(placed.first->time, placed.last->time);
    const auto installed = timeline_.instant_of(placed.log->installed, *placed.log);
    return !installed || window_.overlaps(Time::min(), installed->time + kWidestZoneGap);
  }

  void keep_those_in_window(std::vector<const PlacedRun*>& runs) {
    // A copy with a worse date must not bring in what lies outside the window.
    std::set<const PlacedRun*> outside;
    for (const Episode& episode : window_.is_set() ? episodes_of(runs) : std::vector<Episode>()) {
      const bool is_outside =
          std::ranges::none_of(episode.runs, [&](const PlacedRun* one) { return is_in_window(*one); });
      if (is_outside) outside.insert(episode.copies.begin(), episode.copies.end());
    }
    std::erase_if(runs, [&](const PlacedRun* placed) { return outside.contains(placed) || !is_in_window(*placed); });
  }

  static void extend(Found& found, const PlacedRun* placed) {
    if (order_of(*placed) < order_of(*found.first)) found.first = placed;
    const auto end_of = [](const PlacedRun* one) { return one->last ? one->last->time : Time::min(); };
    if (end_of(placed) >= end_of(found.last)) found.last = placed;
  }

  bool is_next_boot_after_window(Time fault) const {
    std::optional<Time> next;
    for (const BootStart& start : starts_) {
      const Time time = start.instant.time;
      if (time > fault + start.uncertainty) next = std::min(next.value_or(time), time);
    }
    return window_.until && next > window_.until;
  }

  void note_if_unrepaired(const Episode& episode) {
    const PlacedRun* last = episode.runs.back();
    if (!last->last || !window_.since || last->last->time >= *window_.since) return;
    if (episode.worst.drill || episode.worst.event_class != EventClass::kFatal) return;
    if (episode.boot_followed && !is_next_boot_after_window(last->last->time)) return;
    Found found{episode.worst, last, last};
    Finding finding = finish(found);
    if (!history_.unrepaired || history_.unrepaired->last_seen < finding.last_seen)
      history_.unrepaired = std::move(finding);
  }

  void add_findings(std::vector<const PlacedRun*> runs) {
    const std::vector<const PlacedRun*> all = runs;
    keep_those_in_window(runs);
    if (runs.empty()) ++history_.findings_outside;
    const auto is_fatal = [](const PlacedRun* placed) {
      return placed->run->finding.event_class == EventClass::kFatal;
    };
    if (window_.since && std::ranges::none_of(runs, is_fatal)) {
      for (const Episode& episode : episodes_of(all)) note_if_unrepaired(episode);
    }

    std::map<std::string, Found> by_card;
    for (Episode& episode : episodes_of(runs)) {
      Finding& worst = episode.worst;
      if (worst.uuid.empty() && worst.pci && cards_[*worst.pci].size() == 1) worst.uuid = *cards_[*worst.pci].begin();
      worst.count = 0;
      worst.boot_followed = true;
      Found& found = by_card.try_emplace(worst.uuid, Found{worst, episode.runs[0], episode.runs[0]}).first->second;
      found.finding.count += episode.count;
      found.finding.drill = found.finding.drill && worst.drill;
      found.finding.boot_followed = found.finding.boot_followed && episode.boot_followed;
      if (is_worse(worst, found.finding)) take_judgement(found.finding, worst);
      for (const PlacedRun* placed : episode.runs) extend(found, placed);
    }
    for (auto& [card, found] : by_card) found_.push_back(std::move(found));
  }

  Finding finish(Found& found) {
    Finding& finding = found.finding;
    const auto text_of = [](const Stamp& stamp, const std::optional<Instant>& instant) {
      return instant && instant->basis == Instant::Basis::kUptime ? plain_time(instant->time) : stamp_text(stamp);
    };
    if (finding.pci && finding.pci == stand_in_address(finding.pci->bus)) {
      const Pci stand_in = *std::exchange(finding.pci, std::nullopt);
      finding.index = stand_in.bus;
      finding.remedy = replace_all(finding.remedy, stand_in.text(), std::to_string(stand_in.bus));
    }
    finding.host = sanitize(found.first->log->host);
    finding.file = sanitize(found.first->log->file);
    finding.line = found.first->run->finding.line;
    finding.when = text_of(found.first->run->first, found.first->first);
    finding.last_when = text_of(found.last->run->last, found.last->last);
    if (const std::optional<Instant>& first = found.first->first) {
      finding.first_seen = first->time;
      timeline_.rely_on(*first);
    }
    if (const std::optional<Instant>& last = found.last->last) finding.last_seen = last->time;
    return std::move(finding);
  }

  std::span<SavedLog* const> logs_;
  const Window& window_;
  Timeline& timeline_;
  HostHistory history_;

  std::vector<BootStart> starts_;
  std::map<uint64_t, Instant> boot_time_by_uptime_;  // by the uptime of a line that has a date too
  std::map<const BootSpan*, std::optional<Instant>> boot_times_;
  std::map<Pci, std::set<std::string>> cards_;  // the UUIDs that each address has had
  std::vector<PlacedRun> placed_;
  std::vector<Found> found_;
};

}  // namespace

HostHistory piece_together(std::span<SavedLog* const> logs, const Window& window, Timeline& timeline) {
  return HistoryBuilder(logs, window, timeline).build();
}

}  // namespace gpuwitness::scan
