#include "apps/scan/hosts.h"

#include <re2/re2.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "apps/scan/clusters.h"
#include "base/text.h"

namespace gpuwitness::scan {
namespace {

// Words for kinds of log and for when they were saved, which name no machine.
constexpr std::string_view kLogWords =
    "nvidia[-_]bug[-_]?report|bug[-_]?report|(?:nvidia[-_])?smi(?:[-_]+(?:q|x|query))*|dmesg(?:[-_]+T)?|kernel|kern|"
    "kmsg|"
    "r?syslog|messages|journal(?:ctl|d)?(?:[-_]+k)?|(?:nvidia[-_])?fabric[-_]?manager|console|serial|var|logs?|txt|out|"
    "err|"
    "stdout|stderr|json|xml|csv|old|gz|xz|zst|bz2|tar|tgz|zip|standard input|"
    R"(before|after|pre|post|prev(?:ious)?|current|boot|full|copy|\(\d+\)|20\d\d-?[01]\d-?[0-3]\d(?:[T_-]?\d\d[-:_]?\d\d(?:[-:_]?\d\d)?Z?)?)";

std::string telling_part(std::string_view component) {
  static const RE2 kLogWord(fmt::format("(?i)(^|[-_. ])(?:{})(?:[-_. ]+|$)", kLogWords), RE2::Latin1);
  static const RE2 kPreProduction("(?i)(pre)[-_. ](prod)", RE2::Latin1);  // a cluster, where "pre" is no time
  std::string part = without_rotation(component);
  RE2::Replace(&part, kPreProduction, R"(\1\2)");
  while (RE2::Replace(&part, kLogWord, R"(\1)")) {
  }
  const size_t end = part.find_last_not_of("-_. ");
  return part.substr(0, end + 1);
}

Trail trail_of(const std::string& path) {
  static const RE2 kArchiveEnd(R"((\.(?:tar|tgz|zip|gz|xz|zst|bz2)|^standard input):)", RE2::Latin1);
  std::string flat = path;
  RE2::GlobalReplace(&flat, kArchiveEnd, R"(\1/)");
  Trail trail;
  for (const std::string_view component : split(flat, "/")) {
    std::string part = telling_part(component);
    if (!part.empty() && (trail.empty() || trail.back() != part)) trail.push_back(std::move(part));
  }
  return trail;
}

// sos names its folder "sosreport-HOST[-LABEL][-CASE]-DATE-RANDOM". A log in it knows the host's name exactly.
void name_sosreports(std::vector<SavedLog>& logs) {
  static const RE2 kFolder(R"(^((?:.*[/:])?sosreport-([^/]+?)(?:-\d{4}-\d\d-\d\d-\w+|-\d{14})?)/)", RE2::Latin1);
  std::map<std::string, std::string> names;
  std::map<std::string, Duration> zones;
  for (SavedLog& log : logs) {
    std::string name;
    if (!contains(log.file, "sosreport-") || !RE2::PartialMatch(log.file, kFolder, &log.report, &name)) continue;
    std::string& known = names.try_emplace(log.report, name).first->second;
    const std::string_view short_name = before(log.host, ".");
    if (log.is_understood() && !short_name.empty() && name.starts_with(std::string(short_name) + "-")) known = log.host;
    if (log.utc_offset) zones[log.report] = *log.utc_offset;
    if (log.file.ends_with("--boot_-1")) log.is_of_earlier_boot = true;
  }
  for (SavedLog& log : logs) {
    if (names.contains(log.report)) log.host = names[log.report];
    if (zones.contains(log.report)) log.utc_offset = zones[log.report];
  }
}

bool is_named_as_kernel_log(const std::string& file) {
  static const RE2 kName(R"((?i)(?:dmesg|kern|kmsg|journalctl|bug-report)[^/]*$)", RE2::Latin1);
  return RE2::PartialMatch(file, kName);
}

// The folder and the ending of a file whose own name may be a machine's.
std::optional<std::string> kind_of_file(const std::string& path, const Trail& trail) {
  const size_t start = path.rfind('/') + 1;
  if (trail.empty() || path.compare(start, trail.back().size(), trail.back()) != 0) return std::nullopt;
  return path.substr(0, start) + "*" + path.substr(start + trail.back().size());
}

class HostAssigner {
 public:
  explicit HostAssigner(std::vector<SavedLog>& logs) : logs_(logs) {
    for (const SavedLog& log : logs) {
      trails_.push_back(trail_of(log.path));
      if (!log.host.empty()) names_.add(log.host);
    }
    drop_shared_file_names();
    for (size_t i = 0; i < logs.size(); ++i) {
      logs[i].names_its_host = !logs[i].host.empty();
      if (logs[i].names_its_host) logs[i].host = names_.find(logs[i].host);
      if (logs[i].is_understood()) survey(logs[i], trails_[i]);
    }
  }

  Machines assign() {
    Machines machines;
    for (size_t i = 0; i < logs_.size(); ++i) {
      if (!logs_[i].is_understood()) continue;
      if (logs_[i].host.empty()) logs_[i].host = host_at(trails_[i]);
      machines.logs_by_host[logs_[i].host].push_back(&logs_[i]);
    }
    for (size_t i = 0; i < logs_.size(); ++i) {
      if (!logs_[i].is_understood()) assign_other(logs_[i], trails_[i], machines);
    }
    for (const auto& [host, logs] : machines.logs_by_host) machines.names.add(host);
    tell_clusters_apart(machines);
    return machines;
  }

 private:
  // The part of the trail before the host's name. If that is not in it, the folder of the log or of its report.
  Trail folder_of(const SavedLog& log, const Trail& trail) const {
    const auto name =
        std::ranges::find_if(trail, [&](const std::string& part) { return names_.find(part) == log.host; });
    if (name != trail.end()) return {trail.begin(), name};
    const std::string_view path = log.report.empty() ? log.path : before(log.report, "\n");
    return trail_of(std::string(path.substr(0, path.rfind('/') + 1)));
  }

  // Otherwise one machine's reboot would pass for its namesake's repair, and its log for the other's missing one.
  void tell_clusters_apart(Machines& machines) const {
    Clusters clusters;
    for (size_t i = 0; i < logs_.size(); ++i) {
      // A name that comes from the path alone has its folders in it already.
      if (!names_.find(logs_[i].host).empty()) clusters.add(logs_[i], folder_of(logs_[i], trails_[i]));
    }
    clusters.find();
    for (size_t i = 0; i < logs_.size(); ++i) logs_[i].cluster = clusters.prefix_of(trails_[i]);
    clusters.note_assumptions();
    for (const auto& [host, logs] : std::exchange(machines.logs_by_host, {})) {
      for (SavedLog* log : logs) {
        if (!host.starts_with(log->cluster)) log->host = log->cluster + host;
        machines.logs_by_host[log->host].push_back(log);
      }
    }
  }

  // With gpu-01/boot.txt and gpu-02/boot.txt, the folders are the machines.
  void drop_shared_file_names() {
    std::map<std::string, std::set<Trail>> users;
    for (size_t i = 0; i < logs_.size(); ++i) {
      const Trail& trail = trails_[i];
      const bool has_number = !trail.empty() && std::ranges::any_of(trail.back(), is_digit);
      if (trail.size() > 1 && !has_number && logs_[i].is_understood()) users[trail.back()].insert(trail);
    }
    for (size_t i = 0; i < logs_.size(); ++i) {
      Trail& trail = trails_[i];
      const std::string_view file = std::string_view(logs_[i].path).substr(logs_[i].path.rfind('/') + 1);
      const bool ends_in_file = trail.size() > 1 && telling_part(file) == trail.back();
      if (ends_in_file && users.contains(trail.back()) && users[trail.back()].size() > 1) trail.pop_back();
    }
  }

  void survey(const SavedLog& log, const Trail& trail) {
    if (!common_) common_ = trail;
    common_->erase(std::ranges::mismatch(*common_, trail).in1, common_->end());
    std::set<std::string>& names = names_at_[trail];
    if (!log.host.empty()) names.insert(log.host);
    if (const auto kind = kind_of_file(log.path, trail)) ++machine_files_[*kind];
    for (size_t depth = 0; depth < trail.size(); ++depth)
      shapes_.insert({Trail(trail.begin(), trail.begin() + static_cast<ptrdiff_t>(depth)), shape_of(trail[depth])});
  }

  // Empty unless a log names the host that a part of the trail does.
  std::string host_named_in(const Trail& trail) const {
    for (const auto& part : std::views::reverse(trail)) {
      if (std::string host = names_.find(part); !host.empty()) return host;
    }
    return "";
  }

  std::string host_at(const Trail& trail) const {
    if (std::string host = host_named_in(trail); !host.empty()) return host;
    if (const auto named = names_at_.find(trail); named != names_at_.end() && named->second.size() == 1)
      return *named->second.begin();
    const Trail common = common_.value_or(Trail());
    const Trail own(std::ranges::mismatch(trail, common).in1, trail.end());
    if (!own.empty()) return join(own, "/");
    return trail.empty() ? "" : trail.back();
  }

  // The start of the trail that is a machine's, or that looks like one.
  std::optional<Trail> machine_part_of(const Trail& trail) const {
    for (Trail start = trail; !start.empty(); start.pop_back()) {
      if (names_at_.contains(start) && (names_at_.size() == 1 || start != common_)) return start;
      const std::string shape = shape_of(start.back());
      const bool is_like_a_machine =
          contains(shape, "#") && shapes_.contains({Trail(start.begin(), start.end() - 1), shape});
      if (is_like_a_machine && start.size() >= common_.value_or(Trail()).size() + (names_at_.size() > 1 ? 1 : 0))
        return start;
    }
    return std::nullopt;
  }

  void assign_other(SavedLog& log, const Trail& trail, Machines& machines) const {
    if (log.host.empty()) log.host = host_named_in(trail);
    if (log.host.empty()) {
      auto machine = machine_part_of(trail);
      const auto kind = log.is_empty ? kind_of_file(log.path, trail) : std::nullopt;
      if (const auto alike = machine_files_.find(kind.value_or(""));
          !machine && alike != machine_files_.end() && alike->second > 1)
        machine = trail;
      const bool should_be_log =
          log.content == Content::kRefusal || is_named_as_kernel_log(log.file) || !log.runs.empty();
      if (!machine && !should_be_log) return;
      log.host = host_at(machine.value_or(trail));
    }
    machines.logs_by_host[log.host].push_back(&log);
  }

  std::vector<SavedLog>& logs_;
  std::vector<Trail> trails_;  // of each log
  HostNames names_;
  // The rest is of the logs that were understood.
  std::optional<Trail> common_;                      // how all their trails start
  std::map<Trail, std::set<std::string>> names_at_;  // the hosts that those with this trail name
  std::map<std::string, size_t> machine_files_;      // by kind_of_file()
  std::set<std::pair<Trail, std::string>> shapes_;   // of what follows this start of a trail
};

}  // namespace

std::string without_rotation(std::string_view file) {
  // A number after another number is the end of an address, and one after a host's name may be the host's own.
  static const RE2 kEnd(
      R"((?i)(log|txt|dmesg|messages|kern|kernel)(?:\.\d{1,3}|-\d{8,10}(?:-\d+)?|[-.]\d{4}-\d\d-\d\d|\.old)?)"
      R"((?:\.(?:gz|xz|zst|bz2))?$|(?:@[0-9a-f-]+)?(\.journal)~?$)",
      RE2::Latin1);
  std::string name(file);
  RE2::Replace(&name, kEnd, R"(\1\2)");
  return name;
}

Machines assign_hosts(std::vector<SavedLog>& logs) {
  name_sosreports(logs);
  return HostAssigner(logs).assign();
}

}  // namespace gpuwitness::scan
