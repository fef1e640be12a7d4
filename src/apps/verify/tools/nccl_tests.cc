// all_reduce_perf and the other nccl-tests. A result belongs to all ranks together, so it blames no single GPU.
#include <re2/re2.h>

#include <set>

#include "apps/verify/tools/readers.h"
#include "base/text.h"

namespace gpuwitness::verify {
namespace {

// Of a run on several machines, only this one's.
void read_ranks(const std::vector<std::string_view>& lines, std::string_view host, ToolResult& result) {
  static const RE2 kRank(R"(#\s+Rank +\d+ .*Pid +\d+ on +(\S+) device +(\d{1,3}) \[([\w:]+)\])", RE2::Latin1);
  std::vector<TestedGpu> all;
  std::vector<TestedGpu> here;
  std::set<std::string> hosts;
  for (const std::string_view line : lines) {
    std::string its_host;
    TestedGpu gpu;
    if (!RE2::PartialMatch(std::string(line), kRank, &its_host, &gpu.index, &gpu.address)) continue;
    hosts.insert(its_host);
    if (all.size() < kMaxTestedGpus) all.push_back(gpu);
    if (before(its_host, ".") == before(host, ".") && here.size() < kMaxTestedGpus) here.push_back(gpu);
  }
  result.names_only_other_hosts = here.empty() && !all.empty();
  result.gpus = hosts.size() > 1 ? here : all;
}

void add_failure_in(std::string_view line, ToolResult& result) {
  if (contains(line, "Out of bounds values") && contains(line, "FAILED"))
    result.finding.add(Verdict::kFailed, "it got wrong results");
  if (contains(line, "Avg bus bandwidth") && contains(line, "FAILED"))
    result.finding.add(Verdict::kFailed, "its bandwidth is below NCCL_TESTS_MIN_BW");
  if (contains(line, "Test CUDA failure") || contains(line, "Test NCCL failure") || contains(line, "Test timeout"))
    result.finding.add(verdict_on_cuda_error(line), line);
}

ToolResult read_nccl_run(const std::vector<std::string_view>& lines, std::string_view host) {
  static const RE2 kRow(R"(^\s*\d+ +\d+ +[a-z]\w* )", RE2::Latin1);
  ToolResult result{.tool = "nccl-tests", .numbering = ToolResult::Numbering::kCudaIndexes};
  read_ranks(lines, host, result);
  int64_t largest_size = 0;
  bool has_row = false;
  bool has_verdict = false;
  for (const std::string_view line : lines) {
    const bool is_row = RE2::PartialMatch(std::string(line), kRow);
    has_row = has_row || is_row;
    if (is_row) largest_size = std::max(largest_size, parse_integer<int64_t>(before(trim(line), " ")).value_or(0));
    // Some tests have no check in place, so a row is unchecked only if it says N/A twice.
    if (contains(line, " validation: 0") || (is_row && contains(after(line, "N/A"), "N/A")))
      result.finding.add(Verdict::kInconclusive, "it checked no result; leave out -c 0");
    has_verdict = has_verdict || contains(line, "Out of bounds values");
    add_failure_in(line, result);
  }
  if (!has_row || !has_verdict) result.finding.add(Verdict::kInconclusive, "it ended before its verdict");
  constexpr int64_t kSmallestLoad = 1 << 20;
  for (TestedGpu& gpu : result.gpus) {
    if (largest_size < kSmallestLoad) gpu.why_not_loaded = "it sent under 1 MiB at a time; add -e 1G";
  }
  return result;
}

}  // namespace

void read_nccl_tests(std::string_view output, std::string_view host, std::vector<ToolResult>& results) {
  const std::vector<std::string_view> runs = split(output, "# nThread ");
  // Another process's error can be printed before the header.
  for (size_t i = 1; i < runs.size() && results.size() < kMaxToolRuns; ++i)
    results.push_back(read_nccl_run(lines_of(runs.size() == 2 ? output : runs[i]), host));
}

}  // namespace gpuwitness::verify
