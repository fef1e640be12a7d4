#include "apps/scan/read/job_log.h"

#include <re2/re2.h>

#include <algorithm>
#include <climits>
#include <deque>

#include "base/text.h"
#include "sources/kernel_log/parser/plain_text.h"
#include "sources/kernel_log/parser/prefilter.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kMaxHints = 1000;
constexpr size_t kMaxRanks = 100000;
constexpr size_t kMaxJobLineBytes = 4096;

struct JobError {
  std::string_view needle;
  std::string_view regex;  // what must match as well; may be empty
  std::string_view summary;
};

// Left out on purpose, since programs cause them as well: illegal addresses, out of memory, and the timeouts that every
// other rank reports when one fails.
// clang-format off
constexpr JobError kJobErrors[] = {
    {"uncorrectable ECC error", "", "Uncorrectable error in the GPU's memory"},
    {"ECCUncorrectable", "", "Uncorrectable error in the GPU's memory"},
    {"_ECC_UNCORRECTABLE", "", "Uncorrectable error in the GPU's memory"},
    {"uncorrectable NVLink error", "", "Uncorrectable NVLink error"},
    {"NvlinkUncorrectable", "", "Uncorrectable NVLink error"},
    {"_NVLINK_UNCORRECTABLE", "", "Uncorrectable NVLink error"},
    {"peer GPU memory over nvlink", "", "NVLink or GPU fault, here or on a peer; a killed peer causes it too"},
    {"unspecified launch failure", "", "A kernel died on the GPU; a GPU that fails causes this, and so can a program"},
    {"system not yet initialized", "", "The NVLink fabric is not set up; check the fabric manager"},
    {"busy or unavailable", "CUDA|[Cc]uda", "The GPU takes no work: it needs a reset, or another program holds it"},
    {"GPU is lost", "NCCL|nvml|NVML", "The driver has lost a GPU"},
    {"Got completion ", R"(with (?:error |status=)(?:12\b|IBV_WC_RETRY_EXC_ERR))",
     "InfiniBand or RoCE gave up on a peer: a link, a switch, or the peer's death"},
    {"async event", "port error|port catastrophic|local catastrophic", "A network adapter or its port failed"},
    {"async fatal event", "", "A network adapter or its port failed"},
    {"Node failure on ", "srun", "Slurm lost this node"},
};
// clang-format on

// These show that a text is a job's log, even if it blames no hardware.
constexpr std::string_view kJobSigns[] = {
    "CUDA error",      "CUDA out of memory",     " NCCL WARN", "Init COMPLETE", "ProcessGroupNCCL",
    "Watchdog caught", "Traceback (most recent", "slurmstepd", "srun: error: ", "rank      : "};

const JobError* job_error_in(const std::string& line) {
  static const auto kRegexes = [] {
    std::deque<RE2> regexes;
    for (const JobError& error : kJobErrors) regexes.emplace_back(std::string(error.regex), RE2::Latin1);
    return regexes;
  }();
  for (size_t i = 0; i < std::size(kJobErrors); ++i) {
    if (contains(line, kJobErrors[i].needle) && RE2::PartialMatch(line, kRegexes[i])) return &kJobErrors[i];
  }
  return nullptr;
}

// NCCL's own prefix: "gpu-17:4711:4790 [3] "
bool find_nccl_process(const std::string& line, std::string& process, std::string& host) {
  static const RE2 kPrefix(R"((?:^|[\s\]])(([\w.-]{1,253}):\d+):\d+ \[\d+\] )", RE2::Latin1);
  return RE2::PartialMatch(line, kPrefix, &process, &host);
}

std::optional<int> rank_in(const std::string& line) {
  // PyTorch's, then that of Open MPI's --tag-output or of srun --label, which counts tasks.
  static const RE2 kPrefixes[] = {{R"(\[rank(\d+)\])", RE2::Latin1},
                                  {R"([\[ ]Rank (\d+)\])", RE2::Latin1},
                                  {R"(^\[\d+,(\d+)\]<std)", RE2::Latin1},
                                  {R"(^ *(\d+): )", RE2::Latin1}};
  for (const RE2& prefix : kPrefixes) {
    if (int rank = 0; RE2::PartialMatch(line, prefix, &rank)) return rank;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string_view> JobLog::needles() {
  std::vector<std::string_view> all = {"host      : "};
  all.insert(all.end(), std::begin(kJobSigns), std::end(kJobSigns));
  for (const JobError& error : kJobErrors) all.push_back(error.needle);
  return all;
}

void JobLog::place(int rank, Placement placement) {
  if (placements_.size() >= kMaxRanks) return;
  Placement& known = placements_[rank];
  if (placement.ranks > known.ranks) known = std::move(placement);
}

void JobLog::learn_placement(const std::string& line) {
  static const RE2 kCommunicator(R"(NCCL INFO .*\brank (\d+) nranks (\d+) )", RE2::Latin1);
  static const RE2 kReportedHost(R"( host      : ([\w.-]{1,253}))", RE2::Latin1);
  static const RE2 kReportedRank(R"( rank      : (\d+))", RE2::Latin1);
  static const RE2 kFailedTask(R"(^srun: error: ([\w.-]{1,253}): task (\d+): )", RE2::Latin1);
  int rank = 0;
  Placement placement;
  if (RE2::PartialMatch(line, kCommunicator, &rank, &placement.ranks)) {
    if (find_nccl_process(line, placement.process, placement.host)) place(rank, std::move(placement));
  } else if (RE2::PartialMatch(line, kReportedHost, &placement.host)) {
    reported_host_ = placement.host;
  } else if (RE2::PartialMatch(line, kReportedRank, &rank) && !reported_host_.empty()) {
    place(rank, {INT_MAX, std::exchange(reported_host_, {})});
  } else if (RE2::PartialMatch(line, kFailedTask, &placement.host, &rank)) {
    if (tasks_.size() < kMaxRanks) tasks_[rank] = placement.host;
  }
}

bool JobLog::read(std::string_view text, std::string_view date, uint64_t number) {
  text = text.substr(0, kMaxJobLineBytes);
  static const kernel_log::Prefilter kNeedles = [] {
    std::vector<kernel_log::Prefilter::Needle> all;
    for (const std::string_view needle : needles()) all.push_back({needle, 0});
    return kernel_log::Prefilter(std::move(all));
  }();
  if (kNeedles.find(text, 0) == std::string_view::npos) return false;
  const std::string line = kernel_log::to_plain(text);
  const JobError* error = job_error_in(line);
  if (error == nullptr) {
    learn_placement(line);
    return std::ranges::any_of(kJobSigns, [&](std::string_view sign) { return contains(line, sign); });
  }

  static const RE2 kOtherHost(R"((?:Node failure on |, ip=)([\w.-]{1,253}))", RE2::Latin1);
  static const RE2 kDate(R"((\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?))", RE2::Latin1);
  static const RE2 kTask(R"(^ *(\d+): )", RE2::Latin1);
  Found found{{.rank = rank_in(line), .when = sanitize(date, 64), .line = number}};
  Hint& hint = found.hint;
  if (!find_nccl_process(line, found.process, hint.host)) RE2::PartialMatch(line, kOtherHost, &hint.host);
  if (int task = 0; RE2::PartialMatch(line, kTask, &task)) found.task = task;
  if (date.empty()) RE2::PartialMatch(line.substr(0, 80), kDate, &hint.when);

  const auto key = std::tuple(error->summary, found.process.empty() ? hint.host : found.process, hint.rank);
  if (const auto known = positions_.find(key); known != positions_.end()) {
    ++found_[known->second].hint.count;
  } else if (found_.size() < kMaxHints) {
    hint.summary = error->summary;
    hint.evidence = sanitize(trim(line), 400);
    positions_[key] = found_.size();
    found_.push_back(std::move(found));
  }
  return true;
}

std::vector<Hint> JobLog::finish() {
  std::vector<Hint> hints;
  for (auto& [hint, process, task] : found_) {
    if (!process.empty()) {
      const auto own = std::ranges::find(placements_, process, [](const auto& entry) { return entry.second.process; });
      const bool has_only_task = !hint.rank || hint.rank == task;
      if (own != placements_.end() && has_only_task) hint.rank = own->first;
    }
    if (hint.host.empty() && task && tasks_.contains(*task)) hint.host = tasks_[*task];
    if (hint.host.empty() && hint.rank && placements_.contains(*hint.rank)) hint.host = placements_[*hint.rank].host;
    hints.push_back(std::move(hint));
  }
  return hints;
}

}  // namespace gpuwitness::scan
