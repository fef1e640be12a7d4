// gpu-burn. It exits 0 on a faulty GPU, and says OK of one that has computed nothing.
#include <re2/re2.h>

#include "apps/verify/tools/readers.h"
#include "base/text.h"
#include "catalog/slowness.h"

namespace gpuwitness::verify {
namespace {

struct Worker {
  // Products of matrices, which it reports in batches.
  int64_t done = 0;
  int64_t first_batch = 0;
  int64_t done_when_all_worked = 0;  // workers start seconds apart
  // In percent of the run.
  double last_batch_at = 0;
  double longest_batch = 0;
  bool has_errors = false;
  bool has_died = false;
  std::vector<double> gflops;
  std::string verdict;  // the tool's own

  bool has_computed() const { return first_batch > 0; }
  void note_done(int64_t count, double percent) {
    if (count <= done) return;
    done = count;
    if (!has_computed()) first_batch = count;
    longest_batch = std::max(longest_batch, percent - last_batch_at);
    last_batch_at = percent;
  }
  bool has_stopped(double percent) const { return percent - last_batch_at > std::max(3 * longest_batch, 20.0); }
};

class BurnReader {
 public:
  bool has_begun() const { return has_begun_; }
  // Whether the line is the start of another run.
  bool is_followed_by(std::string_view line) const {
    if (!has_ended()) return false;
    // Several lists of GPUs before one verdict may be from runs that go on at the same time.
    const bool may_be_mixed = gpu_lists_ > 1;
    return contains(line, "(UUID: ") ||
           (!may_be_mixed && (contains(line, "Burning for ") || contains(line, "proc'd: ")));
  }

  void read(std::string_view line) {
    static const RE2 kVerdict(R"(GPU (\d{1,3}): (OK|FAULTY)\s*$)", RE2::Latin1);
    static const RE2 kTested(R"(Tested \d+ GPUs:)", RE2::Latin1);
    if (contains(line, "proc'd: ")) return read_progress(line);
    // Into a pipe, each worker prints this line again.
    if (contains(line, "Burning for ")) has_begun_ = true;
    const bool is_wrong_call =
        contains(line, "Couldn't init a GPU test") && verdict_on_cuda_error(line) != Verdict::kFailed;
    if (is_wrong_call || contains(line, " CANCELLED AT ")) result_.finding.add(Verdict::kInconclusive, line);
    if (contains(line, "(UUID: GPU-")) read_listed_gpu(line);
    if (contains(line, "Initialized device ")) result_.options = after(line, "of it), ");
    if (const auto device = parse_integer<uint8_t>(before(after(line, "Initialized device "), " "))) device_ = *device;
    const std::string text(line.substr(0, 200));
    if (RE2::PartialMatch(text, kTested)) {
      has_begun_ = true;
      ++endings_;
    }
    size_t position = 0;
    std::string verdict;
    if (!has_ended() || !RE2::PartialMatch(text, kVerdict, &position, &verdict)) return;
    Worker& one = worker(position);
    one.verdict = verdict;
    one.has_errors = one.has_errors || verdict == "FAULTY";
  }

  ToolResult finish() {
    if (endings_ > 1) return finish_mixed();
    if (!has_ended()) result_.finding.add(Verdict::kInconclusive, "it ended before its verdict");
    // If all die at once, the tool itself is amiss.
    const bool is_death_a_fault =
        result_.finding.verdict == Verdict::kPassed && std::ranges::any_of(workers_, &Worker::has_computed);
    Measurement speed{"arithmetic", "Gflop/s", catalog::Threshold::kTestFlops};
    // It goes on printing the last speed of a worker that hangs.
    Measurement work{"work done", "products", catalog::Threshold::kTestFlops};
    for (Worker& worker : workers_) {
      result_.gpus.push_back(
          {.index = static_cast<int>(result_.gpus.size()), .finding = judge(worker, is_death_a_fault)});
      speed.values.push_back(worker.gflops.empty() ? 0 : catalog::median(std::move(worker.gflops)));
      work.values.push_back(static_cast<double>(have_all_worked_ ? worker.done - worker.done_when_all_worked : 0));
      work.margins.push_back(worker.has_died ? 0 : 2 * static_cast<double>(worker.first_batch));
      if (worker.has_died) work.values.back() = speed.values.back() = 0;
    }
    result_.measurements = {std::move(speed), std::move(work)};
    // With -i 3, its verdict still says GPU 0.
    if (result_.gpus.size() == 1 && device_ > 0) {
      result_.numbering = ToolResult::Numbering::kCudaIndexes;
      result_.gpus[0].index = device_;
    }
    return std::move(result_);
  }

 private:
  bool has_ended() const { return endings_ > 0; }

  Finding judge(const Worker& worker, bool is_death_a_fault) const {
    Finding finding;
    if (worker.has_errors) finding.add(Verdict::kFailed, "it computed wrong results");
    if (worker.has_died && is_death_a_fault) finding.add(Verdict::kFailed, "its worker died");
    if (worker.has_died) finding.add(Verdict::kInconclusive, "its worker did not run to the end");
    if (!worker.has_computed()) finding.add(Verdict::kInconclusive, "it computed nothing; run it for longer");
    if (worker.has_stopped(percent_)) finding.add(Verdict::kInconclusive, "it stopped computing before the end");
    if (worker.verdict.empty()) finding.add(Verdict::kInconclusive, "it got no verdict");
    return finding;
  }

  void read_listed_gpu(std::string_view line) {
    if (contains(line, "GPU 0: ")) ++gpu_lists_;
    const std::string uuid(before(after(line, "(UUID: "), ")"));
    std::vector<std::string>& known = result_.visible_uuids;
    if (known.size() < kMaxTestedGpus && std::ranges::count(known, uuid) == 0) known.push_back(uuid);
  }

  // Each run calls its own GPUs 0, 1 and so on, so none can be blamed.
  ToolResult finish_mixed() {
    const bool has_errors = std::ranges::any_of(workers_, &Worker::has_errors);
    result_.finding.add(
        has_errors ? Verdict::kFailed : Verdict::kInconclusive,
        fmt::format("{}the lines of several runs are mixed; start one for all GPUs, or add srun's --label",
                    has_errors ? "a GPU computed wrong results, but " : ""));
    return std::move(result_);
  }

  Worker& worker(size_t position) {
    position = std::min(position, kMaxTestedGpus - 1);
    workers_.resize(std::max(workers_.size(), position + 1));
    return workers_[position];
  }

  // "50.0%  proc'd: 88 (1784 Gflop/s) - 90 (1790 Gflop/s)   errors: 0 - 12  (WARNING!)  temps: 70 C - 71 C"
  void read_progress(std::string_view line) {
    if (!contains(line, "temps:")) return;  // it is cut off
    std::string_view start = trim(line);
    percent_ = consume_decimal(start).value_or(percent_);
    has_begun_ = true;
    size_t position = 0;
    for (std::string_view cell : split(before(after(line, "proc'd: "), "errors:"), ") - ")) {
      Worker& one = worker(position++);
      std::string_view rate = after(cell, "(");
      one.note_done(consume_integer<int64_t>(cell).value_or(0), percent_);
      if (const auto gflops = consume_decimal(rate); gflops > 0) one.gflops.push_back(*gflops);
    }
    if (!have_all_worked_ && std::ranges::all_of(workers_, &Worker::has_computed)) {
      have_all_worked_ = true;
      for (Worker& one : workers_) one.done_when_all_worked = one.done;
    }
    position = 0;
    for (std::string_view cell : split(before(after(line, "errors: "), "temps:"), "- ")) {
      Worker& one = worker(position++);
      const bool has_died = contains(cell, "DIED");
      one.has_died = one.has_died || has_died;
      one.has_errors = one.has_errors || (!has_died && consume_integer<int64_t>(cell).value_or(0) != 0);
    }
  }

  ToolResult result_{.tool = "gpu-burn"};
  std::vector<Worker> workers_;
  int device_ = 0;  // the last that was initialized
  int gpu_lists_ = 0;
  int endings_ = 0;
  double percent_ = 0;
  bool have_all_worked_ = false;
  bool has_begun_ = false;
};

}  // namespace

void read_gpu_burn(std::string_view output, std::vector<ToolResult>& results) {
  BurnReader reader;
  for (const std::string_view line : lines_of(output)) {
    if (reader.is_followed_by(line) && results.size() < kMaxToolRuns)
      results.push_back(std::exchange(reader, {}).finish());
    reader.read(line);
  }
  if (reader.has_begun()) results.push_back(reader.finish());
}

}  // namespace gpuwitness::verify
