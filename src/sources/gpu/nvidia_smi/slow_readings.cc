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
    {SmiQuery::kProcesses, 4},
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
constexpr int kLongestPeriod = 40;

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

// The functions below give what one call says about one GPU, or nothing if the call failed for that GPU.

std::optional<GpuSnapshot> read_csv_answer(SmiQuery query, const os::Output& output, const GpuSnapshot& gpu, Time at) {
  const QueryOutput rows = parse_query(output.out + "\n", csv_fields(query), at);
  const auto row = std::ranges::find(rows.gpus, gpu.pci, &GpuSnapshot::pci);
  const bool is_listed = row != rows.gpus.end();
  if (!is_listed && output.status != 0) return std::nullopt;
  GpuSnapshot answer = is_listed ? *row : GpuSnapshot();
  answer.readings.set(Field::kProcessCount, Reading::observed(static_cast<double>(answer.processes.size()), at));
  return answer;
}

Counts parse_counts(SmiQuery query, const std::string& text) {
  if (query == SmiQuery::kNvlinks) return parse_nvlink_status(text + "\n");
  if (query == SmiQuery::kNvlinkErrors) return parse_nvlink_errors(text);
  return parse_dmon(text);
}

std::optional<GpuSnapshot> read_counts_answer(SmiQuery query, const os::Output& output, const GpuSnapshot& gpu,
                                              Time at) {
  Counts all = parse_counts(query, output.out);
  const auto& counts = all[gpu.index.value_or(-1)];
  // nvlink -s can fail for one GPU and still list the links of the others.
  const bool lists_its_links = query == SmiQuery::kNvlinks && !counts.empty();
  if (output.status != 0 && !lists_its_links) return std::nullopt;
  GpuSnapshot answer;
  for (const Column& column : columns(query)) {
    const auto count = counts.find(column.name);
    if (count != counts.end()) answer.readings.set(column.field, Reading::observed(count->second, at));
  }
  return answer;
}

std::optional<GpuSnapshot> read_answer(SmiQuery query, const os::Output& output, const GpuSnapshot& gpu, Time at) {
  if (output.end != os::Output::End::kExited) return std::nullopt;
  const bool is_unsupported = output.status == kExitInvalidArgument || output.status == kExitNotSupported;
  if (is_unsupported) return GpuSnapshot();
  const bool prints_csv = query == SmiQuery::kProcesses || query == SmiQuery::kRemappedRows;
  return prints_csv ? read_csv_answer(query, output, gpu, at) : read_counts_answer(query, output, gpu, at);
}

}  // namespace

void SlowReadings::add(const SmiCommand& smi, bool thorough, Snapshot& snapshot) {
  const Round round = begin_round(snapshot);
  if (round.gpus.empty()) return;

  const bool reads_all = thorough || round.has_new_identity;
  regular_count_ = reads_all ? 0 : (regular_count_ + 1) % kLongestPeriod;
  for (const auto& [query, period] : kRegularCalls) perform(regular_step(query, period, round), smi, query, round);
  for (const auto& [query, period] : kExtraCalls) perform(extra_step(query, period, round), smi, query, round);
  extra_count_ = (extra_count_ + 1) % kLongestPeriod;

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
  return gives_replays && extra_count_ == kLongestPeriod - 1 ? Step::kRun : Step::kLeaveOut;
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
  for (size_t i = 0; i < round.gpus.size(); ++i) {
    update_cache(query, outputs[round.one_by_one ? i : 0], *round.gpus[i], at);
  }
}

void SlowReadings::update_cache(SmiQuery query, const os::Output& output, const GpuSnapshot& gpu, Time at) {
  Cache& cache = cache_[gpu.pci];
  int& failures = cache.failures_in_a_row[query];
  if (auto answer = read_answer(query, output, gpu, at)) {
    failures = 0;
    for (const Column& column : columns(query)) cache.readings[column.field] = answer->readings[column.field];
    if (query == SmiQuery::kProcesses) cache.processes = std::move(answer->processes);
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
