#include <algorithm>

#include "apps/agent/once.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "sources/gpu/driver_files.h"
#include "sources/gpu/exemptions.h"
#include "sources/gpu/jetson.h"

namespace gpuwitness::cli {
namespace {

using SenseState = SourceDiagnosis::State;

SourceDiagnosis sense_kernel_log(const std::string& source, const agent::Look& look) {
  if (source == "none") return {"kernel_log", SenseState::kAbsent, "turned off, so Xid errors go unseen"};
  for (const Incident& incident : look.report.incidents) {
    if (incident.kind == Kind::kBlind) return {"kernel_log", SenseState::kFails, incident.evidence, incident.remedy};
  }
  SourceDiagnosis sense{"kernel_log", SenseState::kWorks,
                        fmt::format("{}, {}", sanitize(source), counted(look.lines, "line"))};
  if (look.report.records_lost > 0) {
    sense.detail += fmt::format("; the first {} of this boot are overwritten", look.report.records_lost);
    sense.remedy = "To keep more, boot with log_buf_len=4M.";
  }
  return sense;
}

SourceDiagnosis sense_sysfs(const Snapshot& snapshot) {
  if (!snapshot.bus) {
    return {"sysfs", SenseState::kAbsent, "there is no sys/bus/pci/devices",
            "In a container, mount the node's /sys and /proc, and name their folder with --host-root."};
  }
  const auto switches = static_cast<size_t>(std::ranges::count_if(*snapshot.bus, &BusDevice::is_switch));
  SourceDiagnosis sense{"sysfs", SenseState::kWorks,
                        fmt::format("{} on the bus{}", counted(snapshot.bus->size() - switches, "NVIDIA GPU"),
                                    switches > 0 ? fmt::format(", and {} NVSwitch", switches) : "")};
  std::map<BusDevice::Exemption, std::vector<std::string>> exempt;
  for (const BusDevice& device : *snapshot.bus) exempt[device.exemption].push_back(device.pci.text());
  exempt.erase(BusDevice::Exemption::kNone);
  for (const auto& [why, addresses] : exempt)
    sense.detail += fmt::format("; not judged: {} ({})", join(addresses, ", "), gpu::to_string(why));
  return sense;
}

SourceDiagnosis sense_module(const gpu::Options& options) {
  const std::string version = gpu::DriverFiles(options.host_root).version();
  if (version.empty()) return {"driver_module", SenseState::kAbsent, "there is no proc/driver/nvidia"};
  return {"driver_module", SenseState::kWorks, "version " + version};
}

std::string driver_remedy(const std::string& problem) {
  constexpr std::pair<std::string_view, std::string_view> kRemedies[] = {
      {"mismatch", "The driver was upgraded and the old module is still loaded. Reload it, or reboot."},
      {"module is not loaded", "Load the NVIDIA kernel module (modprobe nvidia), or install the driver."},
      {"communicate", "Load the NVIDIA kernel module (modprobe nvidia), or install the driver."},
      {" inside ",
       "That root must hold the program, its loader and its C library. Name the host's or the driver container's root "
       "with --driver-root."},
      {"outside its own root",
       "It needs a C library that is not here. With CAP_SYS_CHROOT it would run inside a root that has one."},
      {"nor under",
       "Install the driver on the node, or wait for its container. For another place, give --driver-root."},
      {"libnvidia-ml", "Install the driver's libraries, or name their root with --driver-root."},
      {"initialize NVML",
       "Give this user or container access to /dev/nvidia*. A container that lost it needs a restart."},
      {"tegrastats", "Put tegrastats on PATH; it comes with JetPack."},
      {"in time",
       "The driver may hang: look for Xid 119 in the kernel log. If the node is only slow, raise --probe-timeout."},
      {"device handle", "A GPU is lost. Drain the node and power-cycle it."},
      {"No devices", "The driver has no GPU. Check the cards, and a container's access to them."},
  };
  for (const auto& [sign, remedy] : kRemedies) {
    if (contains(problem, sign)) return std::string(remedy);
  }
  return "Install the NVIDIA driver, or give the program's place with --nvidia-smi or --driver-root.";
}

SourceDiagnosis sense_driver(const gpu::Options& options, const Snapshot& snapshot) {
  SourceDiagnosis sense{gpu::jetson_model(options.host_root).empty() ? "nvidia_smi" : "tegrastats"};
  if (!options.probe) return {sense.name, SenseState::kAbsent, "turned off by --no-hardware-probe"};
  const auto answering = static_cast<size_t>(std::ranges::count_if(snapshot.gpus, &GpuSnapshot::responded));
  const size_t all = snapshot.gpus.size() + snapshot.hung_indexes.size() + snapshot.resting_indexes.size();
  if (answering == 0) return {sense.name, SenseState::kFails, snapshot.problem, driver_remedy(snapshot.problem)};
  sense.detail = fmt::format("answers for {} of {}", answering, counted(all, "GPU"));
  if (snapshot.took > 0ms) sense.detail += " in " + format_duration(snapshot.took);
  const bool asleep = std::ranges::any_of(
      snapshot.gpus, [](const GpuSnapshot& gpu) { return gpu.readings.flag(Field::kPersistenceMode) == false; });
  if (asleep) sense.detail += "; persistence mode is off";
  if (snapshot.took >= std::min<Duration>(1s, options.timeout / 2) || (snapshot.one_by_one && answering == all)) {
    sense.state = SenseState::kSlow;
    sense.remedy = "It is slow, not broken: the agent waits longer and observes less often.";
    if (asleep) sense.remedy += " Each call has to wake the GPUs; running nvidia-persistenced ends that.";
  }
  return sense;
}

GpuDiagnosis diagnose(const GpuReport& report) {
  GpuDiagnosis gpu{report};
  const Readings& readings = gpu.readings;
  const Reading& clock = readings[Field::kSmClock];
  gpu.clock = "clock " + (clock.reason.empty() ? to_string(clock) : "unavailable: " + clock.reason);
  if (const auto now = readings.number(Field::kSmClock)) {
    const auto most = readings.number(Field::kMaxSmClock);
    gpu.clock = most ? fmt::format("{} of {} MHz", *now, *most) : fmt::format("{} MHz", *now);
  }
  if (readings[Field::kThrottleReasons].is_observed()) {
    gpu.throttled = is_throttled(readings);
    const auto reasons = readings.throttle_reasons();
    gpu.clock += ": " + (reasons.empty() ? "not throttled" : describe_throttle_reasons(reasons));
  }
  const auto below = [&](Field field, Field usual, std::string_view words) {
    const auto value = readings.number(field);
    if (value && value < readings.number(usual)) {
      gpu.remarks.push_back(fmt::format(fmt::runtime(words), *value, to_string(readings[usual])));
    }
  };
  below(Field::kPowerLimit, Field::kDefaultPowerLimit, "power limit {} W, below the default of {} W");
  below(Field::kPcieWidth, Field::kMaxPcieWidth, "PCIe x{} of x{}");
  if (readings.number(Field::kNvlinksInactive) > 0)
    gpu.remarks.push_back(to_string(readings[Field::kNvlinksInactive]) + " NVLinks inactive");
  if (std::string note = renumbering_note(gpu.index, gpu.nvidia_smi_index, gpu.pci); !note.empty())
    gpu.remarks.push_back(std::move(note));
  if (readings.flag(Field::kMigMode) == true) gpu.remarks.emplace_back("MIG is on");
  if (const auto mode = readings.text(Field::kPowerMode)) gpu.remarks.push_back("power mode " + *mode);
  if (!gpu.processes.empty()) gpu.remarks.push_back("in use by " + process_list(gpu.processes));
  return gpu;
}

std::string check_list(const std::vector<CheckReport>& checks) {
  std::map<CheckReport::State, std::vector<std::string>> by_state;
  for (const CheckReport& one : checks) by_state[one.state].emplace_back(name(one.check));
  std::string text;
  for (const auto& [state, names] : by_state) text += fmt::format("Checks {}: {}\n", name(state), join(names, ", "));
  return text;
}

std::string describe_diagnosis(const Diagnosis& diagnosis, Time now) {
  constexpr Health kLooks[] = {Health::kHealthy, Health::kDegraded, Health::kUnhealthy, Health::kUnknown};
  Table sources({"SENSE", "STATE", ""});
  for (const SourceDiagnosis& sense : diagnosis.sources) {
    sources.add({sense.name, styled(name(sense.state), kLooks[static_cast<size_t>(sense.state)]), sense.detail});
    if (!sense.remedy.empty()) sources.add({"", "", sense.remedy});
  }
  Table gpus({"GPU", "PCI", "MODEL", "HEALTH", "SM CLOCK"});
  for (const GpuDiagnosis& gpu : diagnosis.gpus) {
    gpus.add({gpu.index ? std::to_string(*gpu.index) : "-", gpu.pci.text(), or_dash(gpu.model), styled(gpu.health),
              gpu.throttled == true ? styled(gpu.clock, Style::kYellow) : gpu.clock});
    for (const std::string& remark : gpu.remarks) gpus.add({"", "", "", "", remark});
  }
  std::string out = fmt::format("This node: {}\n\n{}\n{}", styled(diagnosis.health), sources.text(),
                                diagnosis.gpus.empty() ? "No GPU can be seen.\n" : gpus.text());
  out += "\n" + check_list(diagnosis.checks);
  for (const Incident& incident : diagnosis.incidents) out += "\n" + cli::describe(incident, now, false);
  return out;
}

int doctor(const Arguments& arguments) {
  const auto hardware = hardware_options(arguments);
  if (!hardware) return report_error(hardware.error(), kExitWrongCall);
  const auto settings = health_settings(arguments);
  if (!settings) return report_error(settings.error(), kExitWrongCall);
  const std::string source = arguments.text(opt::kKernelLog);
  const agent::Look look = agent::look_once(source, *hardware, *settings, {}, true);

  Diagnosis diagnosis{.health = look.report.health,
                      .sources = {sense_kernel_log(source, look), sense_sysfs(look.snapshot), sense_module(*hardware),
                                  sense_driver(*hardware, look.snapshot)},
                      .checks = look.report.checks};
  for (const GpuReport& gpu : look.report.gpus) diagnosis.gpus.push_back(diagnose(gpu));
  // An agent that cannot read the log is a fault of the node. A user who cannot only cannot tell.
  if (diagnosis.sources[0].state == SenseState::kFails) diagnosis.health = Health::kUnknown;
  for (Incident incident : look.report.incidents) {
    if (incident.kind == Kind::kBlind) continue;
    incident.id.clear();  // the agent's would be another
    diagnosis.health = std::max(diagnosis.health, incident.severity);
    diagnosis.incidents.push_back(std::move(incident));
  }
  if (arguments.is_on(opt::kJson)) {
    print_json(diagnosis);
  } else {
    print(describe_diagnosis(diagnosis, look.report.at));
  }
  return exit_status(diagnosis.health);
}

}  // namespace

Command doctor_command() {
  return {.name = "doctor",
          .summary = "Say what can be seen here, and whether each GPU is throttled and why",
          .options = observing_options({&opt::kJson, &opt::kPolicy, &opt::kProfile, &opt::kSkipChecks,
                                        &opt::kRequireModules, &opt::kRequireLibraries, &opt::kKubeletDir}),
          .run = doctor,
          .footer = "It needs no agent. Exit status: 0 healthy, 1 degraded, 2 unhealthy, 3 could not tell."};
}

}  // namespace gpuwitness::cli
