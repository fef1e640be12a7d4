#include "apps/scan/read/driver_answers.h"

#include "apps/scan/runs.h"
#include "base/text.h"
#include "health/context.h"
#include "health/engine.h"
#include "sources/gpu/nvidia_smi/smi_output.h"

namespace gpuwitness::scan {
namespace {

constexpr std::string_view kFailureStarts[] = {"NVIDIA-SMI has failed", "NVIDIA-SMI couldn't find",
                                               "Failed to initialize NVML", "No devices were found",
                                               "Unable to determine the device handle"};

Finding silent_driver(catalog::Reason reason, std::string_view evidence) {
  return finding_of(Kind::kBlind, EventClass::kFatal, Action::kNone, reason, evidence);
}

Finding unreachable_gpu(const std::optional<Pci>& pci, std::string_view evidence) {
  Finding finding = finding_of(Kind::kUnresponsive, EventClass::kFatal, Action::kReboot, "gpu_unreachable", evidence);
  finding.pci = pci;
  return finding;
}

}  // namespace

std::vector<std::string_view> driver_answer_needles() {
  std::vector<std::string_view> needles = {"NVSMI LOG=", "<nvidia_smi_log>"};
  needles.insert(needles.end(), std::begin(kFailureStarts), std::end(kFailureStarts));
  return needles;
}

std::vector<Finding> judge_readings(std::vector<GpuSnapshot> gpus, const catalog::Policy& policy) {
  const health::Settings settings{.policy = policy, .reads_log = false};
  health::State state;
  health::Changes changes;
  Moment now{.uptime = 24h};  // long past the grace period of a boot
  std::ignore = health::apply(state, settings, Boot{"saved"}, now, changes);
  Snapshot snapshot{.boot = "saved", .gpus = std::move(gpus)};
  snapshot.sort_gpus();
  for (int count = 0; count < health::kInARow; ++count) {
    now = now + 1s;
    snapshot.at = now.wall;
    snapshot.started = now.uptime;
    std::ignore = health::apply(state, settings, snapshot, now, changes);
  }

  std::vector<Finding> findings;
  for (const Incident& incident : health::make_report(state, settings, now).incidents) {
    if (incident.kind != Kind::kUnresponsive) findings.push_back(finding_of(incident));
  }
  // The agent's own words for this would count observations that were never made.
  for (const GpuSnapshot& gpu : snapshot.gpus) {
    if (gpu.probe_status != ProbeStatus::kLost) continue;
    findings.push_back(unreachable_gpu(gpu.pci, gpu.problem));
    findings.back().uuid = gpu.uuid;
  }
  return findings;
}

Result<std::optional<Finding>> judge_failure_message(std::string_view line) {
  line = trim(line);
  if (std::ranges::none_of(kFailureStarts, [&](std::string_view start) { return line.starts_with(start); }))
    return std::nullopt;
  const gpu::QueryOutput output = gpu::parse_query(std::string(line) + "\n", {"index", "pci.bus_id", "name"}, {});
  if (!output.unreachable.empty()) return unreachable_gpu(output.unreachable[0].pci, line);
  switch (output.message_code) {
    case ErrorCode::kDriverNotLoaded:
      return silent_driver("driver_not_answering", line);
    case ErrorCode::kDriverHasNoGpu:
      return silent_driver("driver_has_no_gpu", line);
    case ErrorCode::kDriverMismatch: {
      const KindInfo& kind = info_of(Kind::kDriverMismatch);
      return finding_of(Kind::kDriverMismatch, kind.event_class, kind.action, "driver_mismatch", line);
    }
    default:
      return fail("nvidia-smi could not ask the driver (\"{}\"); run nvidia-smi -q as root, outside any container",
                  sanitize(line, 100));
  }
}

void blame_secure_boot(Finding& finding) {
  if (finding.summary == silent_driver("driver_not_answering", "").summary)
    take_judgement(finding, silent_driver("driver_unsigned", finding.evidence));
}

}  // namespace gpuwitness::scan
