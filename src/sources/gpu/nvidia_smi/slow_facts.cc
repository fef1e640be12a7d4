#include "sources/gpu/nvidia_smi/slow_facts.h"

#include <utility>

#include "platform/os/clock.h"
#include "sources/gpu/nvidia_smi/columns.h"

namespace gpuwitness::gpu {
namespace {

using enum Field;

constexpr int kFailuresBorne = 2;
constexpr int kRarely = 40;  // observations

struct Topic {
  SmiQuery question;
  int every;  // observations
  Field first;
  Field last;
};
constexpr Topic kTopics[] = {
    {SmiQuery::kProcesses, 4, kProcessCount, kProcessCount},
    {SmiQuery::kRemappedRows, 10, kRemappedCorrectable, kRemapFailed},
    {SmiQuery::kNvlinks, 10, kNvlinksUp, kNvlinksInactive},
    {SmiQuery::kPcieTraffic, 2, kPcieReplays, kPcieSent},
    {SmiQuery::kNvlinkErrors, 4, kNvlinkReplays, kNvlinkCrcErrors},
    {SmiQuery::kActivity, 2, kEngineActive, kFp16Active},
};

// What dmon and nvlink -e call the extra readings.
constexpr std::string_view kExtraNames[] = {"pci",        "rxpci", "txpci", "Replay Errors", "Recovery Errors",
                                            "CRC Errors", "gract", "smocc", "intutil",       "mmaact",
                                            "dram",       "fp64",  "fp32",  "fp16"};
static_assert(std::size(kExtraNames) == kFieldCount - static_cast<size_t>(kPcieReplays));

// The activity counters came with Hopper.
bool applies(SmiQuery question, const GpuSnapshot& gpu) {
  if (question == SmiQuery::kNvlinkErrors) return gpu.readings.number(kNvlinksUp) > 0;
  const std::string capability = gpu.readings.text(kComputeCapability).value_or("");
  return question != SmiQuery::kActivity || parse_integer<int>(before(capability, ".")) >= 9;
}

std::vector<Field> fields_of(SmiQuery question) {
  const Topic& topic = *std::ranges::find(kTopics, question, &Topic::question);
  return {kAllFields.begin() + static_cast<int>(topic.first), kAllFields.begin() + static_cast<int>(topic.last) + 1};
}

std::vector<std::string> columns_of(SmiQuery question) {
  if (question == SmiQuery::kProcesses) return {"gpu_bus_id", "pid", "used_gpu_memory", "process_name"};
  std::vector<std::string> names = {"gpu_bus_id"};
  for (const Column& column : columns()) {
    if (in_group(column.field, kRemappedCorrectable, kRemapFailed)) names.emplace_back(column.name);
  }
  return names;
}

// What one call says of one GPU; nothing if it failed.
std::optional<GpuSnapshot> read_answer(SmiQuery question, const os::Output& output, const GpuSnapshot& gpu, Time at) {
  if (output.end != os::Output::End::kExited) return std::nullopt;
  GpuSnapshot answer;
  if (output.status == 2 || output.status == 3) return answer;  // this driver or device lacks it
  if (is_extra(fields_of(question)[0])) {
    Counts all = question == SmiQuery::kNvlinkErrors ? parse_nvlink_errors(output.out) : parse_dmon(output.out);
    const auto& counts = all[gpu.index.value_or(-1)];
    for (const Field field : fields_of(question)) {
      const auto count = counts.find(kExtraNames[static_cast<size_t>(field) - static_cast<size_t>(kPcieReplays)]);
      if (count != counts.end()) answer.readings[field] = Reading::observed(count->second, at);
    }
    return output.status == 0 ? std::optional(answer) : std::nullopt;
  }
  if (question == SmiQuery::kNvlinks) {
    const auto all = parse_nvlink_status(output.out + "\n");
    const auto links = all.find(gpu.index.value_or(-1));
    if (links == all.end() || !links->second.supported)
      return output.status == 0 ? std::optional(answer) : std::nullopt;
    answer.readings[kNvlinksUp] = Reading::observed(static_cast<double>(links->second.up), at);
    answer.readings[kNvlinksInactive] = Reading::observed(static_cast<double>(links->second.inactive), at);
    return answer;
  }
  const QueryOutput rows = parse_query(output.out + "\n", columns_of(question), at);
  const auto own = std::ranges::find(rows.gpus, gpu.pci, &GpuSnapshot::pci);
  if (own != rows.gpus.end()) answer = *own;
  if (own == rows.gpus.end() && output.status != 0) return std::nullopt;
  answer.readings[kProcessCount] = Reading::observed(static_cast<double>(answer.processes.size()), at);
  return answer;
}

}  // namespace

void SlowFacts::ask(const SmiCommand& smi, const GpuQuery& query, bool one_by_one, SmiQuery question,
                    const std::vector<GpuSnapshot*>& gpus) {
  std::vector<os::Job> jobs;
  if (!one_by_one) jobs.push_back(smi.job(question, columns_of(question), std::nullopt));
  for (const GpuSnapshot* gpu : gpus) {
    if (one_by_one) jobs.push_back(smi.job(question, columns_of(question), gpu->index));
  }
  for (os::Job& job : jobs) job = query.spared_if_starting(std::move(job));
  const auto outputs = subprocess_.run_all(jobs, query.timeout());
  const Time at = os::now().wall;
  for (size_t i = 0; i < gpus.size(); ++i) {
    Known& known = known_[gpus[i]->pci];
    auto answer = read_answer(question, outputs[one_by_one ? i : 0], *gpus[i], at);
    int& failures = known.failures[question];
    failures = answer ? 0 : failures + 1;
    for (const Field field : fields_of(question)) {
      Reading& reading = known.readings[field];
      reading.fresh = false;
      if (answer) {
        reading = answer->readings[field];
      } else if (failures > kFailuresBorne || !reading.is_observed()) {
        reading = Reading::unavailable(fmt::format("nvidia-smi did not give the {}", name(question)));
      }
    }
    if (answer && question == SmiQuery::kProcesses) known.processes = std::move(answer->processes);
  }
}

void SlowFacts::add(const SmiCommand& smi, const GpuQuery& query, bool thorough, Snapshot& snapshot) {
  std::vector<GpuSnapshot*> gpus;
  bool memory_moved = false;
  for (GpuSnapshot& gpu : snapshot.gpus) {
    if (gpu.probe_status != ProbeStatus::kAnswered || !gpu.index) continue;
    gpus.push_back(&gpu);
    Known& known = known_[gpu.pci];
    const std::string identity =
        fmt::format("{}/{}/{}/{}/{}", snapshot.boot, gpu.uuid, to_string(gpu.readings[kDriverVersion]),
                    to_string(gpu.readings[kMigMode]), to_string(gpu.readings[kFabricState]));
    if (known.identity != identity) {
      known = {identity};
      thorough = true;
    }
    // A process that starts or ends changes the memory in use.
    const auto used = gpu.readings.number(kMemoryUsed);
    memory_moved = std::exchange(known.memory_used, used) != used || memory_moved;
  }
  // Anything may have changed by the time that a silent GPU is back.
  std::erase_if(known_,
                [&](const auto& entry) { return std::ranges::count(gpus, entry.first, &GpuSnapshot::pci) == 0; });
  if (gpus.empty()) return;
  round_ = thorough ? 0 : (round_ + 1) % 20;

  for (const Topic& topic : kTopics) {
    if (topic.question == SmiQuery::kRemappedRows && query.offers(kRemapFailed)) continue;
    const bool extra = is_extra(topic.first);
    const auto has_it = [&](const GpuSnapshot* gpu) { return applies(topic.question, *gpu); };
    // They take seconds, and must not lean on a driver that is in trouble.
    const bool rarely = !options_.reads_extras && options_.reads_replays && topic.question == SmiQuery::kPcieTraffic;
    if (extra && (!(options_.reads_extras || rarely) || snapshot.one_by_one || std::ranges::none_of(gpus, has_it)))
      continue;
    if (rarely && extra_round_ != kRarely - 1) continue;
    if (rarely || (extra ? extra_round_ : round_) % topic.every == 0 ||
        (topic.question == SmiQuery::kProcesses && memory_moved))
      ask(smi, query, snapshot.one_by_one, topic.question, gpus);
    for (GpuSnapshot* gpu : gpus) {
      for (const Field field : fields_of(topic.question)) gpu->readings[field] = known_[gpu->pci].readings[field];
    }
  }
  extra_round_ = (extra_round_ + 1) % kRarely;
  for (GpuSnapshot* gpu : gpus) {
    if (gpu->readings[kProcessCount].is_observed()) gpu->processes = known_[gpu->pci].processes;
  }
}

}  // namespace gpuwitness::gpu
