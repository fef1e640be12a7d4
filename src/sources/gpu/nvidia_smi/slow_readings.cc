#include "sources/gpu/nvidia_smi/slow_readings.h"

#include "platform/os/clock.h"
#include "sources/gpu/nvidia_smi/columns.h"

namespace gpuwitness::gpu {
namespace {

struct SlowCall {
  SmiQuery query;
  int period;  // in snapshots
};
constexpr SlowCall kRegularCalls[] = {
    {SmiQuery::kProcesses, 8},  // and whenever the memory in use changes
    {SmiQuery::kRemappedRows, 10},
    {SmiQuery::kNvlinks, 10},
};
constexpr SlowCall kExtraCalls[] = {
    {SmiQuery::kPcieTraffic, 2},
    {SmiQuery::kNvlinkErrors, 4},
    {SmiQuery::kActivity, 2},
};
// Without Options::reads_extras, the PCIe replays are read once in this many snapshots. The counts start again after
// it, so it must be a multiple of every period.
constexpr int kCyclePeriod = 40;

// A reading goes stale when its call fails, and becomes unavailable after more failures in a row than this.
constexpr int kMaxFailuresWhileStale = 2;

constexpr int kExitInvalidArgument = 2;
constexpr int kExitNotSupported = 3;

bool applies_to(SmiQuery query, const GpuSnapshot& gpu) {
  if (query == SmiQuery::kNvlinkErrors) return gpu.readings.number(Field::kNvlinksUp).value_or(0) > 0;
  if (query != SmiQuery::kActivity) return true;
  constexpr int kHopper = 9;  // the first with activity counters
  const std::string capability = gpu.readings.text(Field::kComputeCapability).value_or("");
  return parse_integer<int>(before(capability, ".")).value_or(0) >= kHopper;
}

std::string cache_identity(const Snapshot& snapshot, const GpuSnapshot& gpu) {
  return fmt::format("{}/{}/{}/{}/{}", snapshot.boot, gpu.uuid, to_string(gpu.readings[Field::kDriverVersion]),
                     to_string(gpu.readings[Field::kMigMode]), to_string(gpu.readings[Field::kFabricState]));
}

// The fields to ask for, if `query` is one that prints CSV.
std::vector<std::string> csv_fields(SmiQuery query) {
  if (query == SmiQuery::kProcesses) return {"gpu_bus_id", "pid", "used_gpu_memory", "process_name"};
  std::vector<std::string> names = {"gpu_bus_id"};
  for (const Column& column : columns(query)) names.emplace_back(column.name);
  return names;
}

bool prints_csv(SmiQuery query) { return query == SmiQuery::kProcesses || query == SmiQuery::kRemappedRows; }

Counts parse_counts(SmiQuery query, const std::string& text) {
  if (query == SmiQuery::kNvlinks) return parse_nvlink_status(text + "\n");
  if (query == SmiQuery::kNvlinkErrors) return parse_nvlink_errors(text);
  return parse_dmon(text);
}

}  // namespace

// The output of one call, parsed once for all the GPUs that it is about.
class SlowReadings::Response {
 public:
  Response(SmiQuery query, const os::Output& output, Time at) : query_(query), at_(at), outcome_(outcome_of(output)) {
    if (outcome_ == Outcome::kNoAnswer || outcome_ == Outcome::kUnsupported) return;
    if (prints_csv(query)) {
      rows_ = parse_query(output.out + "\n", csv_fields(query), at).gpus;
    } else {
      counts_ = parse_counts(query, output.out);
    }
  }

  // Replaces this call's part of `cache`. If the call failed for this GPU, it changes nothing and returns false.
  bool store(const GpuSnapshot& gpu, Cache& cache) const {
    if (!answers_for(gpu)) return false;
    for (const Column& column : columns(query_)) cache.readings[column.field] = Reading();
    if (query_ == SmiQuery::kProcesses) cache.processes.clear();
    if (outcome_ == Outcome::kUnsupported) return true;
    if (prints_csv(query_)) {
      store_row(gpu, cache);
    } else {
      store_counts(gpu, cache);
    }
    return true;
  }

 private:
  enum class Outcome : uint8_t {
    kComplete,
    kPartial,      // it ended with an error, and may still have listed some GPUs
    kUnsupported,  // this driver or model does not have the call
    kNoAnswer,     // it hung, or could not be run
  };

  static Outcome outcome_of(const os::Output& output) {
    if (output.end != os::Output::End::kExited) return Outcome::kNoAnswer;
    if (output.status == kExitInvalidArgument || output.status == kExitNotSupported) return Outcome::kUnsupported;
    return output.status == 0 ? Outcome::kComplete : Outcome::kPartial;
  }

  const GpuSnapshot* row_of(const GpuSnapshot& gpu) const {
    const auto row = std::ranges::find(rows_, gpu.pci, &GpuSnapshot::pci);
    return row == rows_.end() ? nullptr : &*row;
  }

  bool answers_for(const GpuSnapshot& gpu) const {
    if (outcome_ != Outcome::kPartial) return outcome_ != Outcome::kNoAnswer;
    if (prints_csv(query_)) return row_of(gpu) != nullptr;
    // nvlink -s can fail for one GPU and still list the links of the others.
    return query_ == SmiQuery::kNvlinks && counts_.contains(gpu.index.value_or(-1));
  }

  void store_row(const GpuSnapshot& gpu, Cache& cache) const {
    const GpuSnapshot* row = row_of(gpu);
    if (query_ == SmiQuery::kProcesses) {
      if (row != nullptr) cache.processes = row->processes;
      cache.readings.set(Field::kProcessCount, Reading::observed(static_cast<double>(cache.processes.size()), at_));
    } else if (row != nullptr) {
      for (const Column& column : columns(query_)) cache.readings[column.field] = row->readings[column.field];
    }
  }

  void store_counts(const GpuSnapshot& gpu, Cache& cache) const {
    const auto own = counts_.find(gpu.index.value_or(-1));
    if (own == counts_.end()) return;
    for (const Column& column : columns(query_)) {
      const auto count = own->second.find(column.name);
      if (count != own->second.end()) cache.readings.set(column.field, Reading::observed(count->second, at_));
    }
  }

  SmiQuery query_;
  Time at_;
  Outcome outcome_;
  std::vector<GpuSnapshot> rows_;  // of a call that prints CSV
  Counts counts_;                  // of any other
};

void SlowReadings::add(const SmiCommand& smi, bool thorough, Snapshot& snapshot) {
  const Round round = begin_round(snapshot);
  if (round.gpus.empty()) return;

  const bool reads_all = thorough || round.has_new_identity;
  regular_count_ = reads_all ? 0 : (regular_count_ + 1) % kCyclePeriod;
  for (const auto& [query, period] : kRegularCalls) perform(regular_step(query, period, round), smi, query, round);
  for (const auto& [query, period] : kExtraCalls) perform(extra_step(query, period, round), smi, query, round);
  extra_count_ = (extra_count_ + 1) % kCyclePeriod;

  for (GpuSnapshot* gpu : round.gpus) {
    if (gpu->readings[Field::kProcessCount].is_observed()) gpu->processes = cache_[gpu->pci].processes;
  }
}

// Finds the GPUs that answered, and drops what is cached about any other or about an earlier card in its place.
SlowReadings::Round SlowReadings::begin_round(Snapshot& snapshot) {
  Round round{.one_by_one = snapshot.one_by_one};
  for (GpuSnapshot& gpu : snapshot.gpus) {
    if (gpu.probe_status != ProbeStatus::kAnswered || !gpu.index) continue;
    round.gpus.push_back(&gpu);
    Cache& cache = cache_[gpu.pci];
    if (std::string identity = cache_identity(snapshot, gpu); identity != cache.identity) {
      cache = {std::move(identity)};
      round.has_new_identity = true;
    }
    const auto memory_used = gpu.readings.number(Field::kMemoryUsed);
    if (memory_used != cache.memory_used) round.memory_changed = true;
    cache.memory_used = memory_used;
  }
  // Anything may have changed by the time that a silent GPU is back.
  std::erase_if(cache_,
                [&](const auto& entry) { return std::ranges::count(round.gpus, entry.first, &GpuSnapshot::pci) == 0; });
  return round;
}

SlowReadings::Step SlowReadings::regular_step(SmiQuery query, int period, const Round& round) const {
  if (query == SmiQuery::kRemappedRows && main_query_.offers(Field::kRemapFailed)) return Step::kLeaveOut;
  // A process that starts or ends changes the memory in use.
  if (query == SmiQuery::kProcesses && round.memory_changed) return Step::kRun;
  return regular_count_ % period == 0 ? Step::kRun : Step::kRepeatCached;
}

SlowReadings::Step SlowReadings::extra_step(SmiQuery query, int period, const Round& round) const {
  // These calls take seconds, and must not burden a driver that is in trouble.
  if (round.one_by_one) return Step::kLeaveOut;
  const auto applies = [&](const GpuSnapshot* gpu) { return applies_to(query, *gpu); };
  if (std::ranges::none_of(round.gpus, applies)) return Step::kLeaveOut;
  if (options_.reads_extras) return extra_count_ % period == 0 ? Step::kRun : Step::kRepeatCached;
  const bool gives_replays = options_.reads_replays && query == SmiQuery::kPcieTraffic;
  return gives_replays && extra_count_ == kCyclePeriod - 1 ? Step::kRun : Step::kLeaveOut;
}

void SlowReadings::perform(Step step, const SmiCommand& smi, SmiQuery query, const Round& round) {
  if (step == Step::kLeaveOut) return;
  if (step == Step::kRun) run(smi, query, round);
  for (GpuSnapshot* gpu : round.gpus) {
    const Readings& cached = cache_[gpu->pci].readings;
    for (const Column& column : columns(query)) gpu->readings[column.field] = cached[column.field];
  }
}

void SlowReadings::run(const SmiCommand& smi, SmiQuery query, const Round& round) {
  const auto job_for = [&](std::optional<int> index) {
    return main_query_.spared_if_starting(smi.job(query, csv_fields(query), index));
  };
  std::vector<os::Job> jobs;
  if (round.one_by_one) {
    for (const GpuSnapshot* gpu : round.gpus) jobs.push_back(job_for(gpu->index));
  } else {
    jobs.push_back(job_for(std::nullopt));
  }
  const auto outputs = subprocess_.run_all(jobs, main_query_.timeout());
  const Time at = os::now().wall;
  std::vector<Response> responses;
  responses.reserve(outputs.size());
  for (const os::Output& output : outputs) responses.emplace_back(query, output, at);
  for (size_t i = 0; i < round.gpus.size(); ++i) {
    update_cache(query, responses[round.one_by_one ? i : 0], *round.gpus[i]);
  }
}

void SlowReadings::update_cache(SmiQuery query, const Response& response, const GpuSnapshot& gpu) {
  Cache& cache = cache_[gpu.pci];
  int& failures = cache.failures_in_a_row[query];
  const bool answered = response.store(gpu, cache);
  if (answered) {
    failures = 0;
    return;
  }
  ++failures;
  for (const Column& column : columns(query)) {
    Reading& reading = cache.readings[column.field];
    if (reading.is_observed() && failures <= kMaxFailuresWhileStale) {
      reading.fresh = false;
    } else {
      reading = Reading::unavailable(fmt::format("nvidia-smi did not give the {}", name(query)));
    }
  }
}

}  // namespace gpuwitness::gpu
