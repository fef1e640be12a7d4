#include "apps/tools/doctor.h"

#include <algorithm>
#include <map>

#include "apps/agent/once.h"
#include "apps/tools/comparison.h"
#include "apps/tools/name_lists.h"
#include "apps/tools/throttling.h"
#include "base/text.h"
#include "sources/gpu/driver_files.h"
#include "sources/gpu/exemptions.h"
#include "sources/gpu/jetson.h"

namespace gpuwitness::tools {
namespace {

using SourceState = SourceDiagnosis::State;

SourceDiagnosis diagnose_kernel_log(const std::string& source, const Examination& seen) {
  if (source == "none") return {"kernel_log", SourceState::kAbsent, "turned off, so Xid errors go unseen"};
  for (const Incident& incident : seen.report.incidents) {
    if (incident.kind == Kind::kBlind) return {"kernel_log", SourceState::kFails, incident.evidence, incident.remedy};
  }
  SourceDiagnosis log{"kernel_log", SourceState::kWorks,
                      fmt::format("{}, {}", sanitize(source), counted(seen.kernel_lines, "line"))};
  if (seen.report.records_lost > 0) {
    log.detail += fmt::format("; the first {} of this boot are overwritten", seen.report.records_lost);
    log.remedy = "To keep more, boot with log_buf_len=4M.";
  }
  return log;
}

SourceDiagnosis diagnose_sysfs(const Snapshot& snapshot) {
  if (!snapshot.bus) {
    return {"sysfs", SourceState::kAbsent, "there is no sys/bus/pci/devices",
            "In a container, mount the node's /sys and /proc, and name their folder with --host-root."};
  }
  const auto switches = static_cast<size_t>(std::ranges::count_if(*snapshot.bus, &BusDevice::is_switch));
  std::string detail = counted(snapshot.bus->size() - switches, "NVIDIA GPU") + " on the bus";
  if (switches > 0) detail += fmt::format(", and {} NVSwitch", switches);
  std::map<BusDevice::Exemption, std::vector<std::string>> exempt;
  for (const BusDevice& device : *snapshot.bus) {
    if (device.exemption != BusDevice::Exemption::kNone) exempt[device.exemption].push_back(device.pci.text());
  }
  for (const auto& [why, addresses] : exempt)
    detail += fmt::format("; not judged: {} ({})", join(addresses, ", "), gpu::to_string(why));
  return {"sysfs", SourceState::kWorks, detail};
}

SourceDiagnosis diagnose_module(const std::string& version) {
  if (version.empty()) return {"driver_module", SourceState::kAbsent, "there is no proc/driver/nvidia"};
  return {"driver_module", SourceState::kWorks, "version " + version};
}

std::string driver_remedy(ErrorCode problem) {
  switch (problem) {
    case ErrorCode::kDriverNotInstalled:
      return "Install the driver on the node, or wait for its container. For another place, give --driver-root.";
    case ErrorCode::kDriverNotLoaded:
      return "Load the NVIDIA kernel module (modprobe nvidia), or install the driver.";
    case ErrorCode::kDriverMismatch:
      return "The driver was upgraded and the old module is still loaded. Reload it, or reboot.";
    case ErrorCode::kDriverLibraryMissing:
      return "Install the driver's libraries, or name their root with --driver-root.";
    case ErrorCode::kDriverInaccessible:
      return "Give this user or container access to /dev/nvidia*. A container that lost it needs a restart.";
    case ErrorCode::kDriverHangs:
      return "The driver may hang: look for Xid 119 in the kernel log. If the node is only slow, raise "
             "--probe-timeout.";
    case ErrorCode::kDriverHasNoGpu:
      return "The driver has no GPU. Check that they are seated, and a container's access to them.";
    case ErrorCode::kGpuLost:
      return "A GPU is lost. Drain the node and power-cycle it.";
    case ErrorCode::kCannotRunInsideRoot:
      return "That root must hold the program, its loader and its C library. Name the host's or the driver "
             "container's root with --driver-root.";
    case ErrorCode::kCannotRunOutsideRoot:
      return "It needs a C library that is not here. With CAP_SYS_CHROOT it would run inside a root that has one.";
    case ErrorCode::kTegrastatsFailed:
      return "Put tegrastats on PATH; it comes with JetPack.";
    default:
      return "Install the NVIDIA driver, or give the program's place with --nvidia-smi or --driver-root.";
  }
}

bool lacks_persistence_mode(const GpuSnapshot& gpu) {
  return !gpu.readings.flag(Field::kPersistenceMode).value_or(true);
}

SourceDiagnosis diagnose_probe(const gpu::Options& options, const Examination& seen) {
  const std::string program = seen.is_jetson ? "tegrastats" : "nvidia_smi";
  if (!options.probe) return {program, SourceState::kAbsent, "turned off by --no-hardware-probe"};
  const Snapshot& snapshot = seen.snapshot;
  const auto answering = static_cast<size_t>(std::ranges::count_if(snapshot.gpus, &GpuSnapshot::responded));
  if (answering == 0) return {program, SourceState::kFails, snapshot.problem, driver_remedy(snapshot.problem_code)};

  const size_t all = snapshot.gpus.size() + snapshot.hung_indexes.size() + snapshot.resting_indexes.size();
  SourceDiagnosis probe{program, SourceState::kWorks,
                        fmt::format("answers for {} of {}", answering, counted(all, "GPU"))};
  if (snapshot.took > 0ms) probe.detail += " in " + format_duration(snapshot.took);
  const bool gpus_sleep = std::ranges::any_of(snapshot.gpus, lacks_persistence_mode);
  if (gpus_sleep) probe.detail += "; persistence mode is off";

  const bool took_long = snapshot.took >= std::min<Duration>(1s, options.timeout / 2);
  const bool answers_only_one_by_one = snapshot.one_by_one && answering == all;
  if (took_long || answers_only_one_by_one) {
    probe.state = SourceState::kSlow;
    probe.remedy = "It is slow, not broken: the agent waits longer and observes less often.";
    if (gpus_sleep) probe.remedy += " Each call has to wake the GPUs; running nvidia-persistenced ends that.";
  }
  return probe;
}

std::string describe_clock(const Readings& readings) {
  const auto clock = readings.number(Field::kSmClock);
  if (!clock) {
    const Reading& reading = readings[Field::kSmClock];
    return "clock " + (reading.reason.empty() ? to_string(reading) : "unavailable: " + reading.reason);
  }
  const auto max_clock = readings.number(Field::kMaxSmClock);
  return max_clock ? fmt::format("{} of {} MHz", *clock, *max_clock) : fmt::format("{} MHz", *clock);
}

// False unless both are observed.
bool is_below(const Readings& readings, Field field, Field usual) {
  const auto value = readings.number(field);
  const auto usual_value = readings.number(usual);
  return value && usual_value && *value < *usual_value;
}

// What may explain a slow GPU, or surprise its user, without being a fault.
std::vector<std::string> remarks_on(const GpuReport& gpu) {
  const Readings& readings = gpu.readings;
  std::vector<std::string> remarks;
  if (is_below(readings, Field::kPowerLimit, Field::kDefaultPowerLimit)) {
    remarks.push_back(fmt::format("power limit {} W, below the default of {} W", *readings.number(Field::kPowerLimit),
                                  to_string(readings[Field::kDefaultPowerLimit])));
  }
  if (is_below(readings, Field::kPcieWidth, Field::kMaxPcieWidth)) {
    remarks.push_back(
        fmt::format("PCIe x{} of x{}", *readings.number(Field::kPcieWidth), to_string(readings[Field::kMaxPcieWidth])));
  }
  if (readings.number(Field::kNvlinksInactive).value_or(0) > 0)
    remarks.push_back(to_string(readings[Field::kNvlinksInactive]) + " NVLinks inactive");
  if (std::string note = renumbering_note(gpu.index, gpu.nvidia_smi_index, gpu.pci); !note.empty())
    remarks.push_back(std::move(note));
  if (readings.flag(Field::kMigMode).value_or(false)) remarks.emplace_back("MIG is on");
  if (const auto mode = readings.text(Field::kPowerMode)) remarks.push_back("power mode " + *mode);
  if (!gpu.processes.empty()) remarks.push_back("in use by " + process_list(gpu.processes));
  return remarks;
}

GpuDiagnosis diagnose_gpu(const GpuReport& report) {
  GpuDiagnosis gpu{report};
  gpu.clock = describe_clock(gpu.readings);
  if (gpu.readings[Field::kThrottleReasons].is_observed()) {
    gpu.throttled = is_throttled(gpu.readings);
    const auto reasons = gpu.readings.throttle_reasons();
    gpu.clock += ": " + (reasons.empty() ? "not throttled" : describe_throttle_reasons(reasons));
  }
  gpu.remarks = remarks_on(report);
  return gpu;
}

std::vector<std::string> remarks_on(const host::PeerTrafficSettings& settings) {
  std::vector<std::string> remarks;
  if (const auto& ports = settings.redirecting_ports; !ports.empty()) {
    remarks.push_back(
        fmt::format("ACS is on at {} above the GPUs, such as {}. Traffic between GPUs and to network adapters then "
                    "goes through the CPU. Turn it off in the firmware, unless devices are passed to virtual machines.",
                    counted(ports.size(), "PCIe switch port"), ports[0].text()));
  }
  if (const auto& gpus = settings.translated_gpus; !gpus.empty()) {
    remarks.push_back(
        fmt::format("The IOMMU translates the accesses of {}, which can slow or hang traffic between them. Unless "
                    "the node's maker asks for that, boot with iommu=pt.",
                    counted(gpus.size(), "GPU")));
  }
  return remarks;
}

}  // namespace

Diagnosis diagnose(const NodeSetup& node, const Examination& seen) {
  const SourceDiagnosis log = diagnose_kernel_log(node.kernel_log, seen);
  Diagnosis diagnosis{.at = seen.report.at,
                      .health = seen.report.health,
                      .sources = {log, diagnose_sysfs(seen.snapshot), diagnose_module(seen.module_version),
                                  diagnose_probe(node.hardware, seen)},
                      .checks = seen.report.checks};
  diagnosis.remarks = remarks_on(seen.peer_traffic);
  if (const auto bmc = std::ranges::find(seen.report.sources, "bmc", &SourceReport::name);
      bmc != seen.report.sources.end())
    diagnosis.sources.push_back(
        {"bmc", bmc->up ? SourceState::kWorks : SourceState::kFails, bmc->up ? "ipmitool answers" : bmc->problem});
  bool has_oddity = false;
  for (const GpuReport& report : seen.report.gpus) {
    GpuDiagnosis& gpu = diagnosis.gpus.emplace_back(diagnose_gpu(report));
    const auto oddities = oddities_of(report, seen.report.gpus, node.settings.policy.thresholds);
    gpu.remarks.insert(gpu.remarks.begin(), oddities.begin(), oddities.end());
    has_oddity = has_oddity || !oddities.empty();
  }

  // The report counts an unreadable log as a fault of the node, as it is for an agent. Here it may only mean that
  // this user lacks the right, so the verdict is "unknown" unless another incident makes it worse.
  if (log.state == SourceState::kFails) diagnosis.health = Health::kUnknown;
  for (Incident incident : seen.report.incidents) {
    if (incident.kind == Kind::kBlind) continue;
    incident.id.clear();
    diagnosis.health = std::max(diagnosis.health, incident.severity);
    diagnosis.incidents.push_back(std::move(incident));
  }
  const bool is_acceptance_check = node.settings.profile.has_value();
  if (is_acceptance_check && has_oddity) {
    diagnosis.health = std::max(diagnosis.health, Health::kDegraded);
    diagnosis.remarks.emplace_back("Not accepted: see the remarks on the GPUs.");
  }
  return diagnosis;
}

Diagnosis diagnose_machine(const NodeSetup& node) {
  agent::Look look = agent::look_once(node.kernel_log, node.hardware, node.settings, {}, /*with_host=*/true);
  auto peer_traffic =
      host::read_peer_traffic_settings(node.hardware.host_root, look.snapshot.bus.value_or(std::vector<BusDevice>()));
  return diagnose(node, {.report = std::move(look.report),
                         .snapshot = std::move(look.snapshot),
                         .kernel_lines = look.lines,
                         .module_version = gpu::DriverFiles(node.hardware.host_root).version(),
                         .is_jetson = !gpu::jetson_model(node.hardware.host_root).empty(),
                         .peer_traffic = std::move(peer_traffic)});
}

}  // namespace gpuwitness::tools
