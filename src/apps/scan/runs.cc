#include "apps/scan/runs.h"

#include <algorithm>

#include "base/text.h"
#include "catalog/wording.h"
#include "sources/kernel_log/parser/dates.h"

namespace gpuwitness::scan {
namespace {

// Past this, a run takes in later boots and times, and new codes and addresses are lumped together by kind.
constexpr size_t kMaxRuns = 10000;
// Lines that have only an uptime get their dates later. Up to this many runs, each second of them can then be told
// apart.
constexpr size_t kMaxRunsBySecond = 500;
constexpr size_t kMaxStampBytes = 64;

auto badness(EventClass event_class, Symptom symptom, Action action) {
  return std::tuple(event_class, symptom != Symptom::kNone, action);
}

void set_stamp(Stamp& stamp, const kernel_log::Prefix& prefix) {
  stamp.date = prefix.date.substr(0, kMaxStampBytes);
  stamp.uptime_us = prefix.uptime_us;
}

// Loggers differ in what they keep of a message's end.
uint64_t hash_of_message(std::string_view message) { return std::hash<std::string_view>()(message.substr(0, 100)); }

// The same for two dates unless an anniversary of `bound` lies between them, whatever their year turns out to be.
int64_t side_of(const kernel_log::Date& date, Time time, Time bound) {
  if (date.year) return time > bound ? 1 : 0;
  return std::chrono::floor<std::chrono::years>(kernel_log::time_of(date, bound) - time + 24h * 183).count();
}

}  // namespace

bool is_worse(const Finding& a, const Finding& b) {
  return badness(a.event_class, a.symptom, a.action) > badness(b.event_class, b.symptom, b.action);
}

void take_judgement(Finding& finding, const Finding& worse) {
  finding.symptom = worse.symptom;
  finding.event_class = worse.event_class;
  finding.action = worse.action;
  finding.node_wide = worse.node_wide;
  finding.summary = worse.summary;
  finding.remedy = worse.remedy;
  finding.evidence = worse.evidence;
  finding.process = worse.process;
  finding.pid = worse.pid;
}

bool is_disproved_by_driver_load(const Finding& finding) {
  return finding.symptom == Symptom::kHeldByNouveau || finding.symptom == Symptom::kNeedsLegacyDriver;
}

Finding finding_of(Incident incident) {
  incident.arguments.erase(catalog::argument::kIncident);  // no agent knows that id
  catalog::word_in_english(incident);
  return {.kind = incident.kind,
          .pci = incident.pci,
          .uuid = incident.uuid,
          .count = 1,
          .action = incident.action,
          .event_class = incident.severity == Health::kUnhealthy ? EventClass::kFatal : EventClass::kWarning,
          .summary = incident.summary,
          .remedy = incident.remedy,
          .evidence = incident.evidence};
}

Finding finding_of(Kind kind, EventClass event_class, Action action, catalog::Reason reason,
                   std::string_view evidence) {
  Incident incident{.kind = kind,
                    .severity = health_of(event_class),
                    .action = action,
                    .reason = std::string(reason.name()),
                    .evidence = sanitize(trim(evidence))};
  return finding_of(std::move(incident));
}

RunCollector::Position RunCollector::position_of(const kernel_log::Prefix& prefix) const {
  const Window& window = rules_.window;
  auto date = kernel_log::parse_date(prefix.date);
  if (!date) {
    const bool by_second = window.is_set() && log_.runs.size() < kMaxRunsBySecond;
    return {.side = {INT64_MIN, by_second ? static_cast<int64_t>(prefix.uptime_us.value_or(0) / 1000000) : -1}};
  }
  if (!date->utc_offset) date->utc_offset = log_.utc_offset;
  const Time time = kernel_log::time_of(*date, rules_.now + 24h);
  return {time,
          {window.since ? side_of(*date, time, *window.since - 1ms) : 0,
           window.until ? side_of(*date, time, *window.until) : 0}};
}

void RunCollector::remove_if(bool (*is_disproved)(const Finding&)) {
  if (std::erase_if(log_.runs, [&](const Run& run) { return is_disproved(run.finding); }) > 0) open_.clear();
}

void RunCollector::apply_good_news(const KernelEvent& event) {
  if (event.injected) return;
  if (event.role == KernelEvent::Role::kDriverLoaded) return remove_if(is_disproved_by_driver_load);
  // An unbind that goes on was only waiting.
  const auto was_waiting = [&](const Run& run) {
    return run.finding.symptom == Symptom::kUnbindWaits && run.finding.pci == event.pci;
  };
  if (event.symptom == Symptom::kUnbindWaits && std::erase_if(log_.runs, was_waiting) > 0) open_.clear();
}

std::pair<Finding&, bool> RunCollector::count_line(EventKey key, const std::string& uuid, std::string_view message,
                                                   const kernel_log::Prefix& prefix, const Position& position,
                                                   uint64_t line) {
  const bool is_full = log_.runs.size() >= kMaxRuns;
  if (is_full && !open_.contains(key)) key = {key.kind};
  const size_t boot = log_.boots.size() - 1;
  const auto [entry, is_new_key] = open_.try_emplace(key);
  Open& open = entry->second;
  const auto goes_on = [&] {
    const Run& latest = log_.runs[open.run];
    const bool is_same_card = uuid.empty() || uuid == latest.finding.uuid;
    return is_full || (latest.boot == boot && open.side == position.side && is_same_card);
  };
  const bool starts_run = is_new_key || !goes_on();
  if (starts_run) {
    open = {log_.runs.size(), position.side, position.time, position.time};
    Finding finding{.kind = key.kind, .code = key.code, .pci = key.pci, .drill = true};
    if (key.pci && uuids_.contains(*key.pci)) finding.uuid = uuids_[*key.pci];
    log_.runs.push_back({.finding = std::move(finding)});
  }

  // Exports and journalctl -r have the newest line first.
  Run& run = log_.runs[open.run];
  const bool is_first = starts_run || position.time < open.first;
  if (is_first) {
    open.first = position.time;
    set_stamp(run.first, prefix);
    run.first_message = hash_of_message(message);
    run.finding.line = line;
  }
  if (position.time >= open.last) {
    open.last = position.time;
    set_stamp(run.last, prefix);
    run.last_message = hash_of_message(message);
  }
  run.boot = boot;
  run.finding.count += prefix.times;
  return {run.finding, is_first};
}

void RunCollector::add(KernelEvent& event, const kernel_log::Prefix& prefix, uint64_t line) {
  if (event.role != KernelEvent::Role::kFault) return apply_good_news(event);
  if (event.only_if_gpu) return;  // nothing in the log says that its device is a GPU
  const Position position = position_of(prefix);
  event.at.uptime = position.time ? position.time->time_since_epoch() : Duration(prefix.uptime_us.value_or(0) / 1000);
  const catalog::Judgement judgement = catalog::judge(event, rules_.policy, repeats_);
  if (event.pci && !event.uuid.empty()) uuids_[*event.pci] = event.uuid;

  const auto [finding, is_first] =
      count_line({event.kind, event.code, event.pci}, event.uuid, event.line, prefix, position, line);
  finding.drill = finding.drill && event.injected;
  const auto order = badness(judgement.event_class, event.symptom, judgement.action) <=>
                     badness(finding.event_class, finding.symptom, finding.action);
  if (std::is_lt(order) || (std::is_eq(order) && !is_first)) return;
  catalog::Wording wording = catalog::word(event, judgement.action);
  take_judgement(finding, {.symptom = event.symptom,
                           .action = judgement.action,
                           .event_class = judgement.event_class,
                           .node_wide = event.demands_node_reboot(),
                           .summary = std::move(wording.summary),
                           .remedy = std::move(wording.remedy),
                           .evidence = event.line,
                           .process = event.process,
                           .pid = event.pid});
}

void RunCollector::add(Finding found, const kernel_log::Prefix& prefix, uint64_t line) {
  if (found.pci && !found.uuid.empty()) uuids_[*found.pci] = found.uuid;
  const auto [finding, is_first] =
      count_line(found.key(), found.uuid, found.evidence, prefix, position_of(prefix), line);
  finding.drill = false;
  if (finding.summary.empty() || is_worse(found, finding)) take_judgement(finding, found);
}

}  // namespace gpuwitness::scan
