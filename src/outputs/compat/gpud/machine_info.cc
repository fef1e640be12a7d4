#include "outputs/compat/gpud/routes.h"
#include "outputs/compat/gpud/wire.h"

namespace gpuwitness::compat {
namespace {

// An object of the entries whose value is known.
Json known(std::initializer_list<std::pair<const char*, Json>> entries) {
  Json object = Json::object();
  for (const auto& [key, value] : entries) {
    if (!value.empty()) object[key] = value;
  }
  return object;
}

Json number_or_null(std::optional<double> number) { return number ? encode(Reading::Value(*number)) : Json(); }

Json gpu_info(const Report& report) {
  if (report.gpus.empty()) return {};
  Json gpus = Json::array();
  for (const GpuReport& gpu : report.gpus) {
    gpus.push_back(known({{"uuid", encode(gpu.uuid)},
                          {"busID", gpu.pci.text()},
                          {"sn", encode(gpu.serial)},
                          {"minorID", gpu.layout.minor ? Json(std::to_string(*gpu.layout.minor)) : Json()}}));
  }
  const GpuReport& first = report.gpus[0];
  return known({{"product", encode(first.model)},
                {"manufacturer", "NVIDIA"},
                {"memory", first.layout.memory_mib ? Json(fmt::format("{}Mi", *first.layout.memory_mib)) : Json()},
                {"gpus", gpus}});
}

Json disk_info(const HostSnapshot& host) {
  Json devices = Json::array();
  for (const Mount& mount : host.mounts.value_or(std::vector<Mount>())) {
    const auto if_answered = [&](double bytes) {
      return mount.probe_status == Mount::ProbeStatus::kAnswered ? number_or_null(bytes) : Json();
    };
    devices.push_back(known({{"name", mount.source},
                             {"size", if_answered(mount.total_bytes)},
                             {"used", if_answered(mount.total_bytes - mount.available_bytes)},
                             {"mountPoint", mount.path},
                             {"fsType", mount.type}}));
  }
  return known({{"blockDevices", devices}});
}

}  // namespace

net::HttpResponse machine_info(const net::HttpRequest& request, const Report& report) {
  const HostSnapshot host = report.host ? *report.host : HostSnapshot();
  const Machine& machine = host.machine;
  Json driver;
  for (const GpuReport& gpu : report.gpus) {
    if (const auto version = gpu.readings.text(Field::kDriverVersion)) driver = *version;
  }
  return gpud_answer(request, known({{"gpuDriverVersion", driver},
                                     {"kernelVersion", encode(machine.kernel)},
                                     {"osImage", encode(machine.os)},
                                     {"operatingSystem", "linux"},
                                     {"systemUUID", encode(machine.product_uuid)},
                                     {"machineID", encode(machine.machine_id)},
                                     {"bootID", encode(machine.boot_id)},
                                     {"hostname", report.node},
                                     {"uptime", machine.booted ? Json(whole_seconds(*machine.booted)) : Json()},
                                     {"cpuInfo", known({{"type", encode(machine.cpu_model)},
                                                        {"manufacturer", encode(machine.cpu_vendor)},
                                                        {"architecture", encode(machine.architecture)},
                                                        {"logicalCores", encode(machine.cpus)}})},
                                     {"memoryInfo", known({{"totalBytes", number_or_null(machine.memory_bytes)}})},
                                     {"gpuInfo", gpu_info(report)},
                                     {"diskInfo", disk_info(host)}}));
}

}  // namespace gpuwitness::compat
