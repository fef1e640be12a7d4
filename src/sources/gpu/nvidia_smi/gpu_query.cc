#include "sources/gpu/nvidia_smi/gpu_query.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"

namespace gpuwitness::gpu {
namespace {

constexpr int kMaxTimeoutFactor = 8;  // times the operator's timeout
constexpr int kTimeoutMargin = 3;     // times as long as the last answer took
constexpr int kMaxBackoffDoublings = 4;
// Where neither the driver nor the bus says how many GPUs there are.
constexpr int kMinGuessedGpus = 2;
constexpr int kMaxGuessedGpus = 16;
constexpr int kExitCannotRun = 127;

constexpr char kStillStuckProblem[] = "an earlier nvidia-smi is stuck in the driver";
constexpr char kTimedOutProblem[] = "nvidia-smi did not answer in time";

// A failure of the driver or its library as a whole, which asking GPU by GPU cannot get round.
bool concerns_all_gpus(const os::Output& output, const QueryOutput& parsed) {
  if (output.end == os::Output::End::kFailed || output.status == kExitCannotRun) return true;
  if (output.hung() || !parsed.unreachable.empty()) return false;
  return output.status == 0 || contains(parsed.message, "NVIDIA-SMI") || contains(parsed.message, "initialize NVML") ||
         contains(parsed.message, "No devices");
}

Error problem_of(const SmiCommand& smi, const os::Output& output, const QueryOutput& parsed) {
  if (output.end == os::Output::End::kFailed) return {output.err};
  if (output.end == os::Output::End::kStillStuck) return {kStillStuckProblem, ErrorCode::kDriverHangs};
  if (output.hung()) return {kTimedOutProblem, ErrorCode::kDriverHangs};
  if (parsed.message.empty()) return {fmt::format("nvidia-smi listed no GPU (exit status {})", output.status)};
  const bool did_not_start = output.status == kExitCannotRun && parsed.message_code == ErrorCode::kOther;
  return {parsed.message, did_not_start ? smi.start_failure() : parsed.message_code};
}

// A GPU is left unasked only after it has hung, or while an earlier call about it has not returned.
Error problem_of(const Unreachable& gpu) {
  const bool hangs = gpu.probe_status == ProbeStatus::kHung || gpu.probe_status == ProbeStatus::kNotAsked;
  return {gpu.reason, hangs ? ErrorCode::kDriverHangs : ErrorCode::kGpuLost};
}

// The GPUs on the bus that the driver should list, by address.
std::vector<Pci> driven_gpus(const Snapshot& snapshot) {
  std::vector<Pci> gpus;
  if (!snapshot.bus) return gpus;
  for (const BusDevice& device : *snapshot.bus) {
    if (!device.is_switch && !device.passed_through()) gpus.push_back(device.pci);
  }
  return gpus;
}

int count_with_status(const std::vector<Unreachable>& gpus, ProbeStatus status) {
  return static_cast<int>(std::ranges::count(gpus, status, &Unreachable::probe_status));
}

bool has_persistence_off(const GpuSnapshot& gpu) { return !gpu.readings.flag(Field::kPersistenceMode).value_or(true); }

}  // namespace

void GpuQuery::run(const SmiCommand& smi, Snapshot& snapshot) {
  Round round{smi, snapshot};
  const JointCall joint_call = query_all(round);
  snapshot.one_by_one = joint_call != JointCall::kConclusive;
  if (snapshot.one_by_one) {
    os::log_debug("asking each GPU on its own, as {}",
                  joint_call == JointCall::kSkipped ? "an earlier call hung" : "the call for all gave no answer");
    query_one_by_one(round);
    adapt_timeout(joint_call, round);
  }
  update_startup(round);
  if (snapshot.problem.empty() && !round.unreachable.empty()) snapshot.set_problem(problem_of(round.unreachable[0]));
  add_unreachable_gpus(round);
  if (snapshot.responded()) snapshot.set_problem({});
}

Duration GpuQuery::timeout() const {
  return std::clamp(learnt_timeout_, options_.timeout, options_.timeout * kMaxTimeoutFactor);
}

// Without persistence mode, a call starts the GPUs that it opens. If it is killed while the driver reads their
// firmware, that start fails. So the first slow call may run on, although nobody waits for it.
os::Job GpuQuery::spared_if_starting(os::Job job) const {
  const bool may_be_starting = startup_ == GpuStartup::kByEachCall && !timed_out_targets_.contains(job.target);
  if (may_be_starting) job.spared_for = options_.timeout * kMaxTimeoutFactor;
  return job;
}

void GpuQuery::expect_cold_start() {
  startup_ = GpuStartup::kByEachCall;
  timed_out_targets_.clear();
}

void GpuQuery::forget_backoff() {
  for (auto& [index, backoff] : hung_) backoff.next_try = {};
}

std::vector<os::Output> GpuQuery::run_jobs(std::vector<os::Job> jobs) {
  for (os::Job& job : jobs) job = spared_if_starting(std::move(job));
  std::vector<os::Output> outputs = subprocess_.run_all(jobs, timeout());
  for (size_t i = 0; i < jobs.size(); ++i) {
    if (outputs[i].hung()) timed_out_targets_.insert(jobs[i].target);
    if (outputs[i].end == os::Output::End::kExited) timed_out_targets_.erase(jobs[i].target);
  }
  return outputs;
}

// Makes one call for each of `indexes`, side by side; an absent index means all GPUs. If the driver rejects a field,
// that is dropped and the calls are made again.
std::vector<GpuQuery::Response> GpuQuery::query(const SmiCommand& smi, const std::vector<std::optional<int>>& indexes) {
  while (true) {
    const std::vector<std::string> asked = fields_.names();
    std::vector<os::Job> jobs;
    jobs.reserve(indexes.size());
    for (const auto& index : indexes) jobs.push_back(smi.job(SmiQuery::kGpus, asked, index));
    const Time started = os::now().wall;

    std::vector<Response> responses;
    bool must_retry = false;
    for (os::Output& output : run_jobs(std::move(jobs))) {
      // A hung child may have stopped inside a line, which must stay incomplete.
      const std::string text = output.hung() ? output.out : output.out + "\n" + output.err + "\n";
      QueryOutput parsed = parse_query(text, asked, started + output.took);
      if (std::ranges::count(asked, parsed.rejected_field) > 0) must_retry |= fields_.drop(parsed.rejected_field);
      responses.push_back({std::move(output), std::move(parsed)});
    }
    if (!must_retry) return responses;
  }
}

void GpuQuery::store(QueryOutput parsed, Round& round) {
  if (parsed.count > 0) gpu_count_ = parsed.count;
  round.snapshot.gpus.reserve(gpu_count_);
  for (GpuSnapshot& gpu : parsed.gpus) {
    std::erase_if(addresses_, [&](const auto& entry) { return entry.second == gpu.pci; });
    if (gpu.index) addresses_[*gpu.index] = gpu.pci;
    if (round.snapshot.gpu_at(gpu.pci) != nullptr) continue;
    if (const auto version = gpu.readings.text(Field::kDriverVersion)) fields_.set_driver_version(*version);
    round.snapshot.gpus.push_back(std::move(gpu));
  }
  round.unreachable.insert(round.unreachable.end(), parsed.unreachable.begin(), parsed.unreachable.end());
}

GpuQuery::JointCall GpuQuery::query_all(Round& round) {
  if (!hung_.empty() || subprocess_.stuck(SmiCommand::target(std::nullopt))) return JointCall::kSkipped;
  if (fields_.needs_field_list()) {
    const os::Output help = run_jobs({round.smi.job(SmiQuery::kFieldList, {}, std::nullopt)})[0];
    if (help.hung()) return JointCall::kTimedOut;
    fields_.learn_field_list(help.out);
  }

  Response response = std::move(query(round.smi, {std::nullopt})[0]);
  round.snapshot.set_problem(problem_of(round.smi, response.output, response.parsed));
  if (response.parsed.count > 0) gpu_count_ = response.parsed.count;
  if (response.output.hung()) return JointCall::kTimedOut;
  if (!response.parsed.gpus.empty()) {
    round.snapshot.took = response.output.took;
    learnt_timeout_ = kTimeoutMargin * response.output.took;
    fields_.confirm();
  } else if (!concerns_all_gpus(response.output, response.parsed)) {
    return JointCall::kFailed;
  }
  store(std::move(response.parsed), round);
  return JointCall::kConclusive;
}

void GpuQuery::query_one_by_one(Round& round) {
  const int previous_count = gpu_count_;
  int asked = query_expected_gpus(round);
  const bool indexes_have_shifted = previous_count > 0 && gpu_count_ != previous_count;
  if (indexes_have_shifted) {
    os::log_debug("the driver counts {} GPUs instead of {}, so each index is asked again", gpu_count_, previous_count);
    hung_.clear();
    addresses_.clear();
    round.unreachable.clear();
    subprocess_.free_targets();
    asked = 0;
  }
  if (gpu_count_ == 0) return;
  if (gpu_count_ > asked) query_indexes(asked, gpu_count_, round);
  // An index that was guessed, and that the driver does not have, is no GPU.
  std::erase_if(hung_, [&](const auto& entry) { return entry.first >= gpu_count_; });
  std::erase_if(round.unreachable,
                [&](const Unreachable& gpu) { return !gpu.pci && gpu.index.value_or(-1) >= gpu_count_; });
}

// Asks as many GPUs as there should be, and gives that number. Any GPU's row says how many there really are.
int GpuQuery::query_expected_gpus(Round& round) {
  const int expected = gpu_count_ > 0 ? gpu_count_ : static_cast<int>(driven_gpus(round.snapshot).size());
  if (expected > 0) {
    query_indexes(0, expected, round);
    return expected;
  }
  // With nothing to go by, go on for as long as the driver calls every GPU so far lost.
  int asked = kMinGuessedGpus;
  query_indexes(0, asked, round);
  while (gpu_count_ == 0 && asked < kMaxGuessedGpus &&
         count_with_status(round.unreachable, ProbeStatus::kLost) == asked) {
    query_indexes(asked, asked + 1, round);
    ++asked;
  }
  return asked;
}

// Asks the GPUs from `begin` up to, but not including, `end`.
void GpuQuery::query_indexes(int begin, int end, Round& round) {
  std::vector<std::optional<int>> indexes;
  for (int index = begin; index < end; ++index) {
    if (auto skipped = reason_to_skip(index, round.snapshot.started)) {
      os::log_debug("not asking GPU {}: {}", index, skipped->reason);
      round.unreachable.push_back(std::move(*skipped));
    } else {
      indexes.emplace_back(index);
    }
  }
  std::vector<Response> responses = query(round.smi, indexes);
  for (size_t i = 0; i < indexes.size(); ++i) store_single_response(*indexes[i], std::move(responses[i]), round);
}

std::optional<Unreachable> GpuQuery::reason_to_skip(int index, Duration now) {
  const auto skip = [&](ProbeStatus status, const char* why) { return Unreachable{index, std::nullopt, status, why}; };
  const std::string target = SmiCommand::target(index);
  // A command that observes only once has no interval, and cannot wait to see whether the start ends.
  const bool observes_again = options_.interval > 0ms;
  if (observes_again && subprocess_.is_spared(target)) {
    return skip(ProbeStatus::kNotAsked, "nvidia-smi is still starting the GPU");
  }
  if (subprocess_.stuck(target)) return skip(ProbeStatus::kHung, kStillStuckProblem);
  const auto backoff = hung_.find(index);
  if (backoff != hung_.end() && now < backoff->second.next_try) return skip(ProbeStatus::kNotAsked, kTimedOutProblem);
  return std::nullopt;
}

void GpuQuery::store_single_response(int index, Response response, Round& round) {
  auto& [output, parsed] = response;
  if (parsed.gpus.empty()) round.snapshot.set_problem(problem_of(round.smi, output, parsed));
  if (output.hung()) {
    Backoff& backoff = hung_[index];
    const Duration delay = options_.interval * (1 << std::min(backoff.failures, kMaxBackoffDoublings));
    backoff.next_try = os::now().uptime + delay;
    ++backoff.failures;
    os::log_debug("GPU {} hangs, and is left alone for {} ms", index, delay.count());
    round.unreachable.push_back(
        {index, std::nullopt, ProbeStatus::kHung, problem_of(round.smi, output, parsed).message});
    return;
  }
  if (output.end == os::Output::End::kFailed) {  // the failure is this program's, and must not make the GPU missing
    round.unreachable.push_back({index, std::nullopt, ProbeStatus::kNotAsked, output.err});
    return;
  }
  if (hung_.contains(index)) {  // the driver may have recovered, so the other hung GPUs need not wait either
    hung_.erase(index);
    forget_backoff();
  }
  round.snapshot.took = std::max(round.snapshot.took, output.took);
  for (Unreachable& gpu : parsed.unreachable) {
    if (!gpu.index && !gpu.pci) gpu.index = index;
  }
  store(std::move(parsed), round);
}

// Tells a slow node from a hung GPU, after the GPUs were asked one by one.
void GpuQuery::adapt_timeout(JointCall joint_call, const Round& round) {
  const bool some_answered = !round.snapshot.gpus.empty();
  const bool only_joint_call_is_slow = joint_call == JointCall::kTimedOut && hung_.empty();
  const bool all_may_be_starting = startup_ == GpuStartup::kByEachCall && !some_answered &&
                                   count_with_status(round.unreachable, ProbeStatus::kHung) > 0;
  if (some_answered && !hung_.empty()) {
    learnt_timeout_ = kTimeoutMargin * round.snapshot.took;  // the others show how long an answer should take
  } else if (only_joint_call_is_slow || all_may_be_starting) {
    learnt_timeout_ = 2 * timeout();
    os::log_debug("this node may only be slow, so nvidia-smi gets {} ms", timeout().count());
  }
}

void GpuQuery::update_startup(const Round& round) {
  const std::vector<GpuSnapshot>& gpus = round.snapshot.gpus;
  if (gpus.empty()) {
    const bool driver_is_absent = round.unreachable.empty();
    if (driver_is_absent) expect_cold_start();
  } else if (std::ranges::any_of(gpus, has_persistence_off)) {
    startup_ = GpuStartup::kByEachCall;
  } else {
    startup_ = GpuStartup::kPersistent;
    subprocess_.kill_spared();  // the GPUs are up, so those calls are not starting one: they hang
  }
}

std::optional<Pci> GpuQuery::address_of(int index, const std::vector<Pci>& on_bus) const {
  if (addresses_.contains(index)) return addresses_.at(index);
  // The driver numbers GPUs by address. That identifies one that has never answered, if the driver has all of them.
  const bool driver_has_all = gpu_count_ == 0 || gpu_count_ == std::ssize(on_bus);
  if (driver_has_all && index >= 0 && index < std::ssize(on_bus)) return on_bus[index];
  return std::nullopt;
}

void GpuQuery::add_unreachable_gpus(Round& round) const {
  Snapshot& snapshot = round.snapshot;
  const std::vector<Pci> on_bus = driven_gpus(snapshot);
  for (const Unreachable& gpu : round.unreachable) {
    const int index = gpu.index.value_or(-1);
    const std::optional<Pci> pci = gpu.pci ? gpu.pci : address_of(index, on_bus);
    if (!pci) {
      if (gpu.probe_status == ProbeStatus::kHung) snapshot.hung_indexes.push_back(index);
      if (gpu.probe_status == ProbeStatus::kNotAsked) snapshot.resting_indexes.push_back(index);
    } else if (snapshot.gpu_at(pci) == nullptr) {
      snapshot.gpus.push_back({.pci = *pci,
                               .index = gpu.index,
                               .probe_status = gpu.probe_status,
                               .problem = gpu.reason,
                               .readings = Readings::unavailable(gpu.reason)});
    }
  }
  snapshot.sort_gpus();
}

}  // namespace gpuwitness::gpu
