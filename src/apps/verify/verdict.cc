#include "apps/verify/verdict.h"

#include <map>

#include "apps/verify/mapping.h"
#include "base/text.h"
#include "catalog/slowness.h"

namespace gpuwitness::verify {
namespace {

// Docker's status for a container that does not start, and a shell's for a program that cannot be run or is not there.
bool means_not_started(int status) { return status >= 125 && status <= 127; }

// Heat that slows a GPU under a burn-in is common, and is only remarked on.
bool fails_a_test(const Incident& incident) {
  const bool is_slowed_by_hardware = incident.reason == "power_brake" || incident.reason == "hardware_slowdown";
  return incident.severity == Health::kUnhealthy || is_slowed_by_hardware || incident.kind == Kind::kXid ||
         incident.kind == Kind::kGpuMemory || incident.kind == Kind::kLink || incident.kind == Kind::kSlow;
}

class Conclusion {
 public:
  Conclusion(const Run& run, const catalog::Thresholds& thresholds)
      : run_(run),
        thresholds_(thresholds),
        findings_(run.gpus.size()),
        is_covered_(run.gpus.size()),
        why_left_out_(run.gpus.size(), "the test left it out") {}

  Outcome reach() {
    for (const ToolResult& result : run_.tools) add_tool(result);
    compare_single_runs();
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

  void add_remark(std::string what) {
    if (std::ranges::count(outcome_.remarks, what) == 0) outcome_.remarks.push_back(std::move(what));
  }

  void add_tool(const ToolResult& result) {
    if (std::ranges::count(outcome_.tools, result.tool) == 0) outcome_.tools.push_back(result.tool);
    const std::string said = result.tool + ": ";
    if (ran_elsewhere(result, run_)) {
      has_tool_doubts_ = true;
      if (run_.exit_status != 0)
        add_reason(Verdict::kInconclusive, fmt::format("it exited with status {}", run_.exit_status));
      return add_remark(
          said + "a run that names another machine does not count; start it on this one, for long enough to be seen");
    }
    add_reason(result.finding.verdict, said + result.finding.why);
    const std::vector<size_t> positions = map_gpus(result, run_.gpus);
    add_tested_gpus(result, positions);
    has_tool_doubts_ = has_tool_doubts_ || result.finding.verdict != Verdict::kPassed;
    has_unplaced_gpus_ = has_unplaced_gpus_ || positions.empty();
    if (result.has_wrong_results && positions.size() == 1)
      findings_[positions[0]].add(Verdict::kFailed, said + result.finding.why);
    for (const Measurement& measurement : result.measurements) compare(result.tool, measurement, positions);
    if (result.tool == "gpu-burn" && positions.size() == 1) single_runs_.emplace(positions[0], &result);
  }

  void add_tested_gpus(const ToolResult& result, const std::vector<size_t>& positions) {
    const std::string said = result.tool + ": ";
    for (size_t i = 0; i < result.gpus.size(); ++i) {
      const Finding& finding = result.gpus[i].finding;
      has_tool_doubts_ = has_tool_doubts_ || finding.verdict != Verdict::kPassed;
      const std::string& why_not_loaded = result.gpus[i].why_not_loaded;
      if (positions.empty()) {
        if (!why_not_loaded.empty()) add_reason(Verdict::kInconclusive, said + why_not_loaded);
        add_reason(finding.verdict, fmt::format("{}its GPU {}, which cannot be placed on this node: {}", said,
                                                result.gpus[i].index, finding.why));
        continue;
      }
      if (why_not_loaded.empty()) {
        is_covered_[positions[i]] = true;
      } else {
        why_left_out_[positions[i]] = said + why_not_loaded;
      }
      findings_[positions[i]].add(finding.verdict, said + finding.why);
    }
  }

  // gpu-burn is often started once for each GPU. If one had several runs, their options may differ.
  void compare_single_runs() {
    std::optional<Measurement> together;
    std::vector<size_t> positions;
    for (const auto& [position, result] : single_runs_) {
      if (single_runs_.count(position) > 1 || result->options != single_runs_.begin()->second->options) return;
      const Measurement& speed = result->measurements.front();
      if (!together) together = Measurement{speed.name, speed.unit, speed.threshold};
      together->values.push_back(speed.values.front());
      positions.push_back(position);
    }
    if (together) compare("gpu-burn", *together, positions);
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
      const double value = measurement.values[own];
      const double at_most = value + (measurement.margins.empty() ? 0 : measurement.margins[own]);
      if (at_most <= 0 || values.empty()) continue;
      const double usual = catalog::lower_median(values);
      const double best = std::ranges::max(values);
      if (at_most < *share * usual) {
        findings_[positions[own]].add(Verdict::kFailed, fmt::format("{}: {} is {:.5g} {}, and its peers' {:.5g}", tool,
                                                                    measurement.name, value, measurement.unit, usual));
      } else if (at_most < *share * best) {
        add_shortfall(tool, measurement, positions[own], value, best);
      }
    }
  }

  // A GPU that is well below the best, but no slower than most.
  void add_shortfall(const std::string& tool, const Measurement& measurement, size_t position, double value,
                     double best) {
    const WatchedGpu& gpu = run_.gpus[position];
    std::string what =
        fmt::format("{}: {} of {} is {:.5g} {}, and the best {:.5g}; too few are faster to call it a fault", tool,
                    measurement.name, gpu_name(gpu.index, gpu.pci), value, measurement.unit, best);
    if (measurement.threshold == catalog::Threshold::kTestBandwidth) return add_remark(std::move(what));
    findings_[position].add(Verdict::kInconclusive, what + ", so check the node's cooling and power, and test again");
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
    } else {
      add_remark(what);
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
    const bool has_not_run = means_not_started(status);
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
      finding.add(Verdict::kInconclusive, goes_by_load ? "it was not seen under load" : why_left_out_[position]);
    if (!gpu.answers) finding.add(Verdict::kInconclusive, "it did not answer nvidia-smi after the test");
    if (!outcome_.reasons.empty()) finding.add(Verdict::kInconclusive, "the run as a whole did not pass");
    if (finding.verdict == Verdict::kPassed && outcome_.only_copied())
      add_remark("nvbandwidth only copies, so this says nothing of a GPU's arithmetic");
    outcome_.verdict = std::max(outcome_.verdict, finding.verdict);
    if (finding.verdict == Verdict::kFailed) outcome_.failed_gpus.push_back(gpu.pci);
    outcome_.gpus.push_back({gpu.pci, gpu.index, gpu.uuid, std::move(finding), gpu.was_under_load()});
  }

  const Run& run_;
  const catalog::Thresholds& thresholds_;
  // These three are in the order of the node's GPUs.
  std::vector<Finding> findings_;
  std::vector<bool> is_covered_;  // a tool has put it to work
  std::vector<std::string> why_left_out_;
  std::multimap<size_t, const ToolResult*> single_runs_;  // by position
  bool has_tool_doubts_ = false;
  bool has_unplaced_gpus_ = false;
  Outcome outcome_{.verdict = Verdict::kPassed, .exit_status = run_.exit_status};
};

}  // namespace

Outcome conclude(const Run& run, const catalog::Thresholds& thresholds) { return Conclusion(run, thresholds).reach(); }

std::optional<LoadTest> fact_of(const Outcome& outcome, Duration age) {
  LoadTest test{.age = age, .only_copied = outcome.only_copied()};
  for (const GpuVerdict& gpu : outcome.gpus) {
    if (outcome.verdict == Verdict::kPassed) test.passed.push_back(gpu.pci);
    if (gpu.finding.verdict == Verdict::kFailed) test.failed.push_back({gpu.pci, gpu.finding.why});
  }
  return test.passed.empty() && test.failed.empty() ? std::nullopt : std::optional(test);
}

}  // namespace gpuwitness::verify
