#include "apps/scan/scan.h"

#include <algorithm>

#include "apps/scan/host_history.h"
#include "apps/scan/hosts.h"
#include "base/text.h"

namespace gpuwitness::scan {
namespace {

constexpr std::string_view kHowToSave =
    "on the node, as root, save journalctl -o short-iso _TRANSPORT=kernel, or run nvidia-bug-report.sh";

std::string missing_log(const SavedLog& log) {
  const std::string why = log.why_no_log.empty() ? kHoldsNoLog : log.why_no_log;
  return about(log.file, fmt::format("{}; {}", why, kHowToSave));
}

template <class T>
void sort_by_time(std::vector<T>& all) {
  std::ranges::stable_sort(all, {}, [](const T& one) { return one.first_seen.value_or(Time::max()); });
}

class ResultBuilder {
 public:
  ResultBuilder(std::vector<SavedLog>& logs, const Rules& rules)
      : logs_(logs), timeline_(logs, rules.window, rules.now), result_{.window = rules.window} {}

  ScanResult build() {
    const Machines machines = assign_hosts(logs_);
    for (const auto& [name, logs] : machines.logs_by_host) add_host(name, logs);
    doubt_hosts_that_lost_their_log();
    add_files_without_log();
    for (SavedLog& log : logs_) {
      result_.lines += log.lines;
      add_hints(log, machines);
    }
    sort_by_time(result_.findings);
    sort_by_time(result_.hints);
    add_assumptions();
    conclude(result_);
    return std::move(result_);
  }

 private:
  void add_problem(const std::string& problem) {
    if (reported_.insert(problem).second) result_.problems.push_back(problem);
  }

  void add_host(const std::string& name, const std::vector<SavedLog*>& logs) {
    HostResult host{.name = sanitize(name), .names_itself = std::ranges::any_of(logs, &SavedLog::names_its_host)};
    const auto note_problem = [&](const std::string& problem) {
      if (host.problem.empty()) host.problem = problem;
      add_problem(problem);
    };
    const Content best = std::ranges::max(logs, {}, &SavedLog::content)->content;
    for (const SavedLog* log : logs) {
      for (const std::string& problem : log->problems) note_problem(problem);
      // What nvidia-smi says cannot make up for the kernel log that was refused.
      const bool is_missed = log->content == Content::kRefusal ? best != Content::kKernelLog
                                                               : best < Content::kDriverAnswers && host.problem.empty();
      if (is_missed) note_problem(missing_log(*log));
    }
    if (best == Content::kDriverAnswers) ++hosts_without_kernel_log_;

    HostHistory history = piece_together(logs, result_.window, timeline_);
    if (result_.window.until && history.first_line > result_.window.until) {
      note_problem(about(logs[0]->file, fmt::format("the log begins at {}, after --until; add the older logs",
                                                    plain_time(history.first_line.value_or(Time())))));
    }
    if (const std::optional<Finding>& fault = history.unrepaired) {
      note_problem(
          about(fault->file, fmt::format("{} at {} is before --since, but no boot followed in time, so it may not be "
                                         "repaired; give an earlier --since to see it",
                                         title(fault->kind, fault->code), fault->last_when)));
    }
    if (result_.window.since) note_coverage(*logs[0], history);
    result_.findings_outside += history.findings_outside;
    std::ranges::move(history.findings, std::back_inserter(result_.findings));
    result_.hosts.push_back(std::move(host));
  }

  // How the logs of the host that is being added lie to --since.
  void note_coverage(const SavedLog& log, const HostHistory& history) {
    const Time since = result_.window.since.value_or(Time());
    if (history.last_line && *history.last_line < since) quiet_.emplace(*history.last_line, sanitize(log.host));
    if (history.first_line && *history.first_line <= since) is_since_covered_ = true;
    if (!history.booted) return;
    result_.hints.push_back({.host = sanitize(log.host),
                             .summary = "The host booted; unless someone asked for that, it had crashed or lost power",
                             .first_seen = history.booted,
                             .when = plain_time(*history.booted),
                             .file = sanitize(history.booted_in)});
    if (history.first_line > since) {
      lost_logs_[result_.hosts.size()] =
          about(log.file, fmt::format("the host booted at {}, and its log from before is not here; {}",
                                      plain_time(*history.booted), kHowToSave));
    }
  }

  // If no log reaches back to --since, that only means "all that there is".
  void doubt_hosts_that_lost_their_log() {
    if (!is_since_covered_) return;
    for (const auto& [position, problem] : lost_logs_) {
      if (result_.hosts[position].problem.empty()) result_.hosts[position].problem = problem;
      add_problem(problem);
    }
  }

  // Folders and archives hold much that is no log. But each path of the command line must lead to something.
  void add_files_without_log() {
    std::set<size_t> fruitful;
    for (const SavedLog& log : logs_) {
      if (log.content >= Content::kOtherProgram || !log.problems.empty()) fruitful.insert(log.operand);
      for (const std::string& problem : log.problems) add_problem(problem);
    }
    for (const SavedLog& log : logs_) {
      if (log.content >= Content::kOtherProgram || !log.problems.empty() || reported_.contains(missing_log(log)))
        continue;
      const bool is_in_sosreport = !log.report.empty() && fruitful.contains(log.operand);  // it has thousands
      if (fruitful.insert(log.operand).second && !is_beside_its_hosts_log(log)) {
        add_problem(missing_log(log));
      } else if (!is_in_sosreport) {
        result_.skipped.push_back(about(log.file, log.why_no_log));
      }
    }
    if (result_.hosts.empty() && result_.problems.empty())
      add_problem(fmt::format("there is no kernel log; {}", kHowToSave));
  }

  // An empty kern.log beside kern.log.1 has just been rotated.
  bool is_beside_its_hosts_log(const SavedLog& log) const {
    return std::ranges::any_of(logs_, [&](const SavedLog& other) {
      return other.is_understood() && other.host == log.host &&
             without_rotation(other.file) == without_rotation(log.file);
    });
  }

  // A host that a job blames is not healthy for having sent no log.
  void add_hints(SavedLog& log, const Machines& machines) {
    for (Hint& hint : log.hints) {
      const auto instant = timeline_.instant_of(hint.when, log);
      if (instant && !result_.window.overlaps(instant->time, instant->time)) continue;
      if (instant) {
        hint.first_seen = instant->time;
        timeline_.rely_on(*instant);
      }
      const bool is_blamed_by_name = !hint.host.empty();
      // A job's own log is often saved on another host than the rank's.
      const bool may_be_any_hosts = hint.rank && !log.names_its_host && machines.logs_by_host.size() <= 1;
      if (!is_blamed_by_name && !may_be_any_hosts) hint.host = log.host;
      const std::string known = machines.names.find(hint.host);
      if (!known.empty()) hint.host = known;
      if (!hint.host.empty() && !hint.host.starts_with(log.cluster)) hint.host = log.cluster + hint.host;
      // A job's log outside the clusters' folders may mean the host of any.
      const bool has_log = log.cluster.empty() ? !known.empty() : machines.logs_by_host.contains(hint.host);
      if (is_blamed_by_name && !has_log && blamed_.insert(hint.host).second) {
        const std::string problem =
            about(log.file, fmt::format("it blames {}, whose log is not here; {}", hint.host, kHowToSave));
        result_.hosts.push_back({.name = hint.host, .problem = problem});
        add_problem(problem);
      }
      hint.host = sanitize(hint.host);
      hint.file = sanitize(log.file);
      result_.hints.push_back(std::move(hint));
    }
  }

  void add_assumptions() {
    const auto undated = std::ranges::count_if(result_.findings, [](const Finding& one) { return !one.first_seen; });
    // It matters only where it was compared with something.
    const bool is_compared =
        result_.window.is_set() || result_.hosts.size() > 1 || undated < std::ssize(result_.findings);
    result_.assumptions = timeline_.assumptions(is_compared ? static_cast<size_t>(undated) : 0);
    if (!quiet_.empty()) {
      const auto& [last_line, host] = *quiet_.begin();
      result_.assumptions.push_back(fmt::format("{} logged nothing in that time; the oldest last line is of {}{}",
                                                counted(quiet_.size(), "host"), plain_time(last_line),
                                                host.empty() ? "" : ", on " + host));
    }
    std::set<std::string> of_logs;
    for (const SavedLog& log : logs_) of_logs.insert(log.assumptions.begin(), log.assumptions.end());
    result_.assumptions.insert(result_.assumptions.end(), of_logs.begin(), of_logs.end());
    if (hosts_without_kernel_log_ > 0) {
      result_.assumptions.push_back(
          fmt::format("nvidia-smi is right about {} with no kernel log here; it can miss a hung GPU",
                      counted(hosts_without_kernel_log_, "host")));
    }
  }

  std::vector<SavedLog>& logs_;
  Timeline timeline_;
  ScanResult result_;
  std::set<std::string> reported_;                // the problems
  std::set<std::string> blamed_;                  // the hosts that only hints name
  std::set<std::pair<Time, std::string>> quiet_;  // the hosts whose last line is before --since
  std::map<size_t, std::string> lost_logs_;       // by position, the hosts whose log begins with a boot after --since
  bool is_since_covered_ = false;                 // some host's log reaches back to it
  size_t hosts_without_kernel_log_ = 0;
};

}  // namespace

ScanResult scan_saved_logs(const std::vector<std::string>& paths, const Rules& rules, const ProgressSink& on_progress) {
  std::vector<SavedLog> logs = read_inputs(paths, rules, on_progress);
  return ResultBuilder(logs, rules).build();
}

}  // namespace gpuwitness::scan
