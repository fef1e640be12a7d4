#include "sources/gpu/nvidia_smi/gpu_query.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/clock.h"
#include "sources/gpu/nvidia_smi/columns.h"

namespace gpuwitness::gpu {
namespace {

constexpr int kMaxGuessed = 16;
constexpr int kCannotRun = 127;
constexpr int kMaxDoublings = 4;  // 16 intervals

// A failure of the driver or its library as a whole, which asking GPU by GPU cannot get round.
bool concerns_all(const os::Output& output, const QueryOutput& parsed) {
  if (output.end == os::Output::End::kFailed || output.status == kCannotRun) return true;
  if (output.hung() || !parsed.unreachable.empty()) return false;
  return output.status == 0 || contains(parsed.message, "NVIDIA-SMI") || contains(parsed.message, "initialize NVML") ||
         contains(parsed.message, "No devices");
}

std::string problem_of(const os::Output& output, const QueryOutput& parsed) {
  if (output.end == os::Output::End::kFailed) return output.err;
  if (output.end == os::Output::End::kStillStuck) return "an earlier nvidia-smi is stuck in the driver";
  if (output.hung()) return "nvidia-smi did not answer in time";
  return parsed.message.empty() ? fmt::format("nvidia-smi listed no GPU (exit status {})", output.status)
                                : parsed.message;
}

std::vector<Pci> driven_gpus(const Snapshot& snapshot) {
  std::vector<Pci> gpus;
  for (const BusDevice& device : snapshot.bus.value_or(std::vector<BusDevice>())) {
    if (!device.is_switch && !device.passed_through()) gpus.push_back(device.pci);
  }
  return gpus;
}

bool lists(const Snapshot& snapshot, const Pci& pci) { return snapshot.gpu_at(pci) != nullptr; }

}  // namespace

std::vector<std::string> GpuQuery::fields() const {
  std::vector<std::string> names = {"index", "pci.bus_id", "uuid", "serial", "count"};
  for (const Column& column : columns()) {
    const bool renamed = !column.other_name.empty() && unknown_fields_.contains(std::string(column.name));
    names.emplace_back(renamed ? column.other_name : column.name);
  }
  names.emplace_back("name");
  std::erase_if(names, [&](const std::string& field) { return unknown_fields_.contains(field); });
  return names;
}

bool GpuQuery::offers(Field field) const {
  return !unknown_fields_.contains(std::string(std::ranges::find(columns(), field, &Column::field)->name));
}

void GpuQuery::expect_cold_start() {
  persistent_ = false;
  slow_targets_.clear();
}

// Without persistence mode, a call starts the GPUs that it opens. If it is killed while the driver reads their
// firmware, that start fails. So a first slow call may run on, although nobody waits for it.
os::Job GpuQuery::spared_if_starting(os::Job job) const {
  if (!persistent_ && !slow_targets_.contains(job.target)) job.spared_for = options_.timeout * kMaxReminderFactor;
  return job;
}

void GpuQuery::note_end(const os::Job& job, const os::Output& output) {
  if (output.hung()) slow_targets_.insert(job.target);
  if (output.end == os::Output::End::kExited) slow_targets_.erase(job.target);
}

// False if it hung.
bool GpuQuery::discover_fields(const SmiCommand& smi) {
  const os::Job job = spared_if_starting(smi.job(SmiQuery::kFieldList, {}, {}));
  const os::Output output = subprocess_.run(job, timeout());
  note_end(job, output);
  const auto offered = parse_field_list(output.out);
  if (!output.hung() && offered.contains("pci.bus_id")) {
    unknown_fields_.clear();
    for (const Column& column : columns()) {
      for (const std::string_view field : {column.name, column.other_name}) {
        if (!offered.contains(std::string(field))) unknown_fields_.emplace(field);
      }
    }
    discovered_ = true;
  }
  timed_out_ = output.hung();
  return !output.hung();
}

// A field that the driver rejects after all is dropped, and the question asked again.
std::vector<os::Output> GpuQuery::query(const SmiCommand& smi, const std::vector<std::optional<int>>& indexes,
                                        std::vector<QueryOutput>& parsed) {
  while (true) {
    const auto asked = fields();
    std::vector<os::Job> jobs;
    jobs.reserve(indexes.size());
    for (const auto& index : indexes) jobs.push_back(spared_if_starting(smi.job(SmiQuery::kGpus, asked, index)));
    const Time started = os::now().wall;
    auto outputs = subprocess_.run_all(jobs, timeout());
    for (size_t i = 0; i < jobs.size(); ++i) note_end(jobs[i], outputs[i]);
    parsed.clear();
    bool again = false;
    for (const os::Output& output : outputs) {
      const std::string text = output.out + (output.hung() ? "" : "\n" + output.err + "\n");
      parsed.push_back(parse_query(text, asked, started + output.took));
      const std::string& rejected = parsed.back().rejected_field;
      if (rejected != "index" && std::ranges::count(asked, rejected) > 0)
        again = unknown_fields_.insert(rejected).second || again;
    }
    if (!again) return outputs;
  }
}

void GpuQuery::take(QueryOutput output, Snapshot& snapshot) {
  if (output.count > 0) count_ = output.count;
  for (GpuSnapshot& gpu : output.gpus) {
    std::erase_if(addresses_, [&](const auto& entry) { return entry.second == gpu.pci; });
    if (gpu.index) addresses_[*gpu.index] = gpu.pci;
    if (lists(snapshot, gpu.pci)) continue;
    if (const auto version = gpu.readings.text(Field::kDriverVersion)) {
      if (!driver_version_.empty() && *version != driver_version_) {  // a new driver has other fields
        unknown_fields_.clear();
        discovered_ = false;
      }
      driver_version_ = *version;
    }
    snapshot.gpus.push_back(std::move(gpu));
  }
  unreachable_.insert(unreachable_.end(), output.unreachable.begin(), output.unreachable.end());
}

// False if it is worth asking GPU by GPU.
bool GpuQuery::ask_all(const SmiCommand& smi, Snapshot& snapshot) {
  if (!discovered_ && !discover_fields(smi)) return false;
  std::vector<QueryOutput> parsed;
  const os::Output output = query(smi, {std::nullopt}, parsed)[0];
  snapshot.problem = problem_of(output, parsed[0]);
  if (parsed[0].count > 0) count_ = parsed[0].count;
  const bool done = (!output.hung() && !parsed[0].gpus.empty()) || concerns_all(output, parsed[0]);
  timed_out_ = output.hung();
  if (done && !parsed[0].gpus.empty()) {
    snapshot.took = output.took;
    patience_ = 3 * output.took;
    discovered_ = true;  // at worst by the fields that it rejected
  }
  if (done) take(std::move(parsed[0]), snapshot);
  return done;
}

std::optional<Unreachable> GpuQuery::reason_not_to_ask(int index, Duration now) {
  const auto reason = [&](ProbeStatus answer, std::string why) {
    return Unreachable{index, std::nullopt, answer, std::move(why)};
  };
  const std::string target = SmiCommand::target(index);
  // A command that looks only once, with no interval, cannot wait to see whether the start ends.
  if (options_.interval > 0ms && subprocess_.is_spared(target))
    return reason(ProbeStatus::kNotAsked, "nvidia-smi is still starting the GPU");
  if (subprocess_.stuck(target)) return reason(ProbeStatus::kHung, "an earlier nvidia-smi is stuck in the driver");
  const auto backoff = hung_.find(index);
  if (backoff != hung_.end() && now < backoff->second.next_try)
    return reason(ProbeStatus::kNotAsked, "nvidia-smi did not answer in time");
  return std::nullopt;
}

void GpuQuery::ask_each(const SmiCommand& smi, int from, int to, Snapshot& snapshot) {
  std::vector<std::optional<int>> indexes;
  for (int index = from; index < to; ++index) {
    auto reason = reason_not_to_ask(index, snapshot.started);
    if (reason) {
      unreachable_.push_back(std::move(*reason));
    } else {
      indexes.emplace_back(index);
    }
  }
  std::vector<QueryOutput> parsed;
  const auto outputs = query(smi, indexes, parsed);
  for (size_t i = 0; i < indexes.size(); ++i) {
    const int index = indexes[i].value_or(0);
    if (parsed[i].gpus.empty()) snapshot.problem = problem_of(outputs[i], parsed[i]);
    if (outputs[i].hung()) {
      Backoff& backoff = hung_[index];
      backoff.next_try = os::now().uptime + options_.interval * (1 << std::min(backoff.failures++, kMaxDoublings));
      unreachable_.push_back({index, std::nullopt, ProbeStatus::kHung, problem_of(outputs[i], parsed[i])});
      continue;
    }
    if (outputs[i].end == os::Output::End::kFailed) {  // the trouble is ours, and must not make it missing
      unreachable_.push_back({index, std::nullopt, ProbeStatus::kNotAsked, outputs[i].err});
      continue;
    }
    // One that is back says that the driver may have recovered, so the others need not sit out their wait.
    if (hung_.erase(index) > 0) forget_backoff();
    snapshot.took = std::max(snapshot.took, outputs[i].took);
    for (Unreachable& gpu : parsed[i].unreachable) {
      if (!gpu.index && !gpu.pci) gpu.index = index;
    }
    take(std::move(parsed[i]), snapshot);
  }
}

void GpuQuery::name_unreachable(Snapshot& snapshot) {
  // The driver numbers GPUs by address. That names one that has never answered, if all are accounted for.
  const std::vector<Pci> on_bus = driven_gpus(snapshot);
  const bool by_position = count_ == 0 || std::ssize(on_bus) == count_;
  for (Unreachable& gpu : unreachable_) {
    const int index = gpu.index.value_or(-1);
    if (!gpu.pci && addresses_.contains(index)) gpu.pci = addresses_[index];
    if (!gpu.pci && by_position && index >= 0 && index < std::ssize(on_bus))
      gpu.pci = on_bus[static_cast<size_t>(index)];
    if (!gpu.pci && gpu.probe_status == ProbeStatus::kHung) snapshot.hung_indexes.push_back(index);
    if (!gpu.pci && gpu.probe_status == ProbeStatus::kNotAsked) snapshot.resting_indexes.push_back(index);
    if (!gpu.pci || lists(snapshot, *gpu.pci)) continue;
    snapshot.gpus.push_back({.pci = *gpu.pci,
                             .index = gpu.index,
                             .probe_status = gpu.probe_status,
                             .problem = gpu.reason,
                             .readings = Readings::unavailable(gpu.reason)});
  }
  unreachable_.clear();
  std::ranges::sort(snapshot.gpus, {}, &GpuSnapshot::pci);
}

void GpuQuery::ask_one_by_one(const SmiCommand& smi, Snapshot& snapshot) {
  // Any GPU's row says how many there are. Until one does, go on as long as the driver names broken ones.
  const int on_bus = static_cast<int>(driven_gpus(snapshot).size());
  const int counted = count_;
  int asked = count_ > 0 ? count_ : on_bus > 0 ? on_bus : 2;
  ask_each(smi, 0, asked, snapshot);
  const auto is_lost = [](const Unreachable& gpu) { return gpu.probe_status == ProbeStatus::kLost; };
  for (; count_ == 0 && on_bus == 0 && asked < kMaxGuessed && std::ranges::count_if(unreachable_, is_lost) == asked;
       ++asked) {
    ask_each(smi, asked, asked + 1, snapshot);
  }
  if (counted > 0 && count_ != counted) {  // the indexes have shifted, and what was known by index is about other GPUs
    hung_.clear();
    addresses_.clear();
    unreachable_.clear();
    subprocess_.free_targets();
    asked = 0;
  }
  if (count_ > asked) ask_each(smi, asked, count_, snapshot);
  if (count_ > 0) {
    std::erase_if(hung_, [&](const auto& entry) { return entry.first >= count_; });
    std::erase_if(unreachable_, [&](const Unreachable& gpu) { return !gpu.pci && gpu.index >= count_; });
  }
  // Slow is not hung. Without persistence mode each call first wakes every GPU that it opens.
  const bool each_is_quick_enough = timed_out_ && hung_.empty();
  const bool all_too_slow = !persistent_ && snapshot.gpus.empty() &&
                            std::ranges::count(unreachable_, ProbeStatus::kHung, &Unreachable::probe_status) > 0;
  if (each_is_quick_enough || all_too_slow) patience_ = 2 * timeout();
  if (!hung_.empty() && !snapshot.gpus.empty()) patience_ = 3 * snapshot.took;
}

void GpuQuery::ask(const SmiCommand& smi, Snapshot& snapshot) {
  timed_out_ = false;
  snapshot.one_by_one = !hung_.empty() || subprocess_.stuck(SmiCommand::target({})) || !ask_all(smi, snapshot);
  if (snapshot.one_by_one) ask_one_by_one(smi, snapshot);
  if (!snapshot.gpus.empty()) {
    persistent_ = std::ranges::none_of(
        snapshot.gpus, [](const GpuSnapshot& gpu) { return gpu.readings.flag(Field::kPersistenceMode) == false; });
  }
  if (persistent_ && !snapshot.gpus.empty()) subprocess_.kill_spared();  // the GPUs are up, so those calls hang
  const bool driver_is_away = snapshot.gpus.empty() && unreachable_.empty();
  if (driver_is_away) expect_cold_start();
  if (snapshot.problem.empty() && !unreachable_.empty()) snapshot.problem = unreachable_[0].reason;
  name_unreachable(snapshot);
  if (snapshot.responded()) snapshot.problem.clear();
}

}  // namespace gpuwitness::gpu
