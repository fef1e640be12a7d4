#include "apps/verify/verdict.h"

#include "apps/verify/mapping.h"
#include "base/text.h"

namespace gpuwitness::verify {
namespace {

// A shell's statuses for a program that cannot be run, or is not there.
constexpr int kCannotExecute = 126;
constexpr int kNotFound = 127;

// Heat that slows a GPU under a burn-in is common, and is only remarked on.
bool fails_a_test(const Incident& incident) {
  const bool is_slowed_by_hardware = incident.reason == "power_brake" || incident.reason == "hardware_slowdown";
  return incident.severity == Health::kUnhealthy || is_slowed_by_hardware || incident.kind == Kind::kXid ||
         incident.kind == Kind::kGpuMemory || incident.kind == Kind::kLink || incident.kind == Kind::kSlow;
}

class Conclusion {
 public:
  Conclusion(const Run& run, const catalog::Thresholds& thresholds)
      : run_(run), thresholds_(thresholds), findings_(run.gpus.size()), is_covered_(run.gpus.size()) {}

  Outcome reach() {
    for (const ToolResult& result : run_.tools) add_tool(result);
    for (const Incident& incident : run_.incidents) add_incident(incident);
    add_end();
    for (size_t i = 0; i < run_.gpus.size(); ++i) add_gpu(i);
    return std::move(outcome_);
  }

 private:
  void add_reason(Verdict verdict, std::string why) {
    outcome_.verdict = std::max(outcome_.verdict, verdict);
    if (verdict != Verdict::kPassed && std::ranges::count(outcome_.reasons, why) == 0)
      outcome_.reasons.push_back(std::move(why));
  }

  void add_tool(const ToolResult& result) {
    if (std::ranges::count(outcome_.tools, result.tool) == 0) outcome_.tools.push_back(result.tool);
    const std::string said = result.tool + ": ";
    add_reason(result.finding.verdict, said + result.finding.why);
    const std::vector<size_t> positions = map_gpus(result, run_.gpus);
    for (size_t i = 0; i < result.gpus.size(); ++i) {
      const Finding& finding = result.gpus[i].finding;
      has_tool_doubts_ = has_tool_doubts_ || finding.verdict != Verdict::kPassed;
      if (positions.empty()) {
        add_reason(finding.verdict, fmt::format("{}its GPU {}, which cannot be placed on this node: {}", said,
                                                result.gpus[i].index, finding.why));
        continue;
      }
      is_covered_[positions[i]] = true;
      findings_[positions[i]].add(finding.verdict, said + finding.why);
    }
    has_tool_doubts_ = has_tool_doubts_ || result.finding.verdict != Verdict::kPassed;
    has_unplaced_gpus_ = has_unplaced_gpus_ || positions.empty();
    if (result.has_wrong_results && positions.size() == 1)
      findings_[positions[0]].add(Verdict::kFailed, said + result.finding.why);
    for (const Measurement& measurement : result.measurements) compare(result.tool, measurement, positions);
  }

  // Some slots are narrow by design, so for a bandwidth more than half of the identical GPUs must be faster.
  void compare(const std::string& tool, const Measurement& measurement, const std::vector<size_t>& positions) {
    const auto share = thresholds_.number(measurement.threshold);
    const size_t count = std::min(positions.size(), measurement.values.size());
    for (size_t own = 0; share && own < count; ++own) {
      const WatchedGpu& gpu = run_.gpus[positions[own]];
      std::vector<double> values;
      for (size_t other = 0; other < count; ++other) {
        const WatchedGpu& peer = run_.gpus[positions[other]];
        const bool counts = other != own || measurement.threshold == catalog::Threshold::kTestBandwidth;
        if (counts && peer.model == gpu.model && peer.power_limit == gpu.power_limit && measurement.values[other] > 0)
          values.push_back(measurement.values[other]);
      }
      std::ranges::sort(values);
      const double usual = values.empty() ? 0 : values[(values.size() - 1) / 2];
      const double value = measurement.values[own];
      if (value > 0 && value < *share * usual) {
        findings_[positions[own]].add(Verdict::kFailed, fmt::format("{}: {} is {:.5g} {}, and its peers' {:.5g}", tool,
                                                                    measurement.name, value, measurement.unit, usual));
      }
    }
  }

  void add_incident(const Incident& incident) {
    const std::string what = fmt::format("{}: {}", title_on_subject(incident), incident.summary);
    const auto gpu = std::ranges::find(run_.gpus, incident.pci, &WatchedGpu::pci);
    const auto position = static_cast<size_t>(gpu - run_.gpus.begin());
    const bool is_tested = gpu != run_.gpus.end() && (gpu->is_chosen || is_covered_[position]);
    const bool hits_node = gpu == run_.gpus.end() && incident.severity == Health::kUnhealthy;
    if (is_tested && fails_a_test(incident)) {
      findings_[position].add(Verdict::kFailed,
                              fmt::format("{}: {}", title(incident.kind, incident.code), incident.summary));
    } else if (hits_node) {
      add_reason(Verdict::kFailed, what);
    } else if (std::ranges::count(outcome_.remarks, what) == 0) {
      outcome_.remarks.push_back(what);
    }
  }

  void add_end() {
    const int status = run_.exit_status;
    if (run_.is_output_cut) add_reason(Verdict::kInconclusive, "it printed too much to be read whole");
    if (run_.end == Run::End::kTimedOut)
      return add_reason(Verdict::kInconclusive, "it did not end in time; give a longer --deadline");
    if (run_.end == Run::End::kInterrupted) return add_reason(Verdict::kInconclusive, "it was interrupted");
    // A tool's own words explain its status better.
    if (status == 0 || has_tool_doubts_) return;
    const bool has_not_run = status == kCannotExecute || status == kNotFound;
    const std::string why = fmt::format("it exited with status {}", status);
    add_reason(has_not_run ? Verdict::kInconclusive : Verdict::kFailed, why);
    const auto chosen = std::ranges::find(run_.gpus, true, &WatchedGpu::is_chosen);
    const bool is_only_one = std::ranges::count(run_.gpus, true, &WatchedGpu::is_chosen) == 1;
    if (is_only_one && chosen->was_under_load() && !has_not_run)
      findings_[static_cast<size_t>(chosen - run_.gpus.begin())].add(Verdict::kFailed, why);
  }

  void add_gpu(size_t position) {
    const WatchedGpu& gpu = run_.gpus[position];
    Finding finding = findings_[position];
    if (!gpu.is_chosen && finding.verdict != Verdict::kFailed) return;
    const bool goes_by_load = run_.tools.empty() || has_unplaced_gpus_;
    if (!is_covered_[position] && !(goes_by_load && gpu.was_under_load()))
      finding.add(Verdict::kInconclusive, goes_by_load ? "it was not seen under load" : "the test left it out");
    if (!gpu.answers) finding.add(Verdict::kInconclusive, "it did not answer nvidia-smi after the test");
    if (!outcome_.reasons.empty()) finding.add(Verdict::kInconclusive, "the run as a whole did not pass");
    outcome_.verdict = std::max(outcome_.verdict, finding.verdict);
    if (finding.verdict == Verdict::kFailed) outcome_.failed_gpus.push_back(gpu.pci);
    outcome_.gpus.push_back({gpu.pci, gpu.index, gpu.uuid, std::move(finding), gpu.was_under_load()});
  }

  const Run& run_;
  const catalog::Thresholds& thresholds_;
  // These two are in the order of the node's GPUs.
  std::vector<Finding> findings_;
  std::vector<bool> is_covered_;  // a tool has named it
  bool has_tool_doubts_ = false;
  bool has_unplaced_gpus_ = false;
  Outcome outcome_{.verdict = Verdict::kPassed, .exit_status = run_.exit_status};
};

}  // namespace

Outcome conclude(const Run& run, const catalog::Thresholds& thresholds) { return Conclusion(run, thresholds).reach(); }

std::optional<LoadTest> fact_of(const Outcome& outcome, Duration age) {
  LoadTest test{.age = age};
  for (const GpuVerdict& gpu : outcome.gpus) {
    if (outcome.verdict == Verdict::kPassed) test.passed.push_back(gpu.pci);
    if (gpu.finding.verdict == Verdict::kFailed) test.failed.push_back({gpu.pci, gpu.finding.why});
  }
  return test.passed.empty() && test.failed.empty() ? std::nullopt : std::optional(test);
}

}  // namespace gpuwitness::verify
