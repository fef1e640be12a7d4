#include "outputs/compat/metrics.h"

#include <algorithm>

#include "base/text.h"
#include "platform/net/exposition.h"

namespace gpuwitness::compat {
namespace {

using enum Field;

struct Series {
  std::string_view name;
  Field field;
  std::string_view type = "gauge";
  double per_unit = 1;  // how many of the reading's units make one of DCGM's
};

constexpr Series kSeries[] = {
    {"DCGM_FI_DEV_SM_CLOCK", kSmClock},
    {"DCGM_FI_DEV_MEM_CLOCK", kMemoryClock},
    {"DCGM_FI_DEV_MEMORY_TEMP", kMemoryTemperature},
    {"DCGM_FI_DEV_GPU_TEMP", kTemperature},
    {"DCGM_FI_DEV_POWER_USAGE", kPower},
    {"DCGM_FI_DEV_PCIE_REPLAY_COUNTER", kPcieReplays, "counter"},
    {"DCGM_FI_DEV_GPU_UTIL", kUtilization},
    {"DCGM_FI_DEV_MEM_COPY_UTIL", kMemoryUtilization},
    {"DCGM_FI_DEV_ENC_UTIL", kEncoderUtilization},
    {"DCGM_FI_DEV_DEC_UTIL", kDecoderUtilization},
    {"DCGM_FI_DEV_FB_FREE", kMemoryFree},
    {"DCGM_FI_DEV_FB_USED", kMemoryUsed},
    {"DCGM_FI_DEV_FB_RESERVED", kMemoryReserved},
    {"DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS", kRemappedUncorrectable, "counter"},
    {"DCGM_FI_DEV_CORRECTABLE_REMAPPED_ROWS", kRemappedCorrectable, "counter"},
    {"DCGM_FI_DEV_ROW_REMAP_FAILURE", kRemapFailed},
    {"DCGM_FI_PROF_GR_ENGINE_ACTIVE", kEngineActive, "gauge", 100},
    {"DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", kTensorActive, "gauge", 100},
    {"DCGM_FI_PROF_DRAM_ACTIVE", kDramActive, "gauge", 100},
    {"DCGM_FI_PROF_PCIE_TX_BYTES", kPcieSent, "gauge", 1e-6},
    {"DCGM_FI_PROF_PCIE_RX_BYTES", kPcieReceived, "gauge", 1e-6},
    // dcgm-exporter has these only where a site turns them on.
    {"DCGM_FI_DEV_ECC_SBE_VOL_TOTAL", kEccCorrected, "counter"},
    {"DCGM_FI_DEV_ECC_DBE_VOL_TOTAL", kEccUncorrected, "counter"},
    {"DCGM_FI_DEV_ECC_SBE_AGG_TOTAL", kEccCorrectedLifetime, "counter"},
    {"DCGM_FI_DEV_ECC_DBE_AGG_TOTAL", kEccUncorrectedLifetime, "counter"},
    {"DCGM_FI_DEV_RETIRED_SBE", kRetiredSingleBit, "counter"},
    {"DCGM_FI_DEV_RETIRED_DBE", kRetiredDoubleBit, "counter"},
    {"DCGM_FI_DEV_RETIRED_PENDING", kRetirementPending, "counter"},
    {"DCGM_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL", kNvlinkReplays, "counter"},
    {"DCGM_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL", kNvlinkRecoveries, "counter"},
    {"DCGM_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL", kNvlinkCrcErrors, "counter"},
};
constexpr std::string_view kAsDcgm = "As dcgm-exporter names it.";

// One series per GPU, with the first of its pods: a second would break every join on the UUID.
std::string labels_of(const GpuReport& gpu, const std::string& node) {
  const std::string index = gpu.index ? std::to_string(*gpu.index) : "";
  const Pci& pci = gpu.pci;
  const Reading& driver = gpu.readings[kDriverVersion];
  const Workload work = gpu.workloads.empty() ? Workload() : gpu.workloads[0];
  const auto if_held = [&](std::string_view label) { return gpu.workloads.empty() ? "" : label; };
  return net::Exposition::prepare(
      {{"gpu", index},
       {"UUID", gpu.uuid},
       {"pci_bus_id", fmt::format("{:08X}:{:02X}:{:02X}.{:X}", pci.domain, pci.bus, pci.device, pci.function)},
       {"device", gpu.index ? "nvidia" + index : ""},
       {"modelName", gpu.model},
       {"Hostname", node},
       {"hostname", node},
       {"DCGM_FI_DRIVER_VERSION", driver.is_observed() ? to_string(driver) : ""},
       {if_held("container"), work.container},
       {if_held("namespace"), work.namespace_name},
       {if_held("pod"), work.pod}});
}

// The worst open Xid of the GPU, or else the node's. Null if there is none.
const Incident* open_xid(const GpuReport& gpu, const Report& report) {
  const auto rank = [](const Incident* incident) {
    return std::tuple(incident->severity, !incident->drill, incident->pci.has_value());
  };
  const Incident* worst = nullptr;
  for (const Incident& incident : report.incidents) {
    if (incident.kind != Kind::kXid || !incident.code || incident.pci.value_or(gpu.pci) != gpu.pci) continue;
    if (worst == nullptr || rank(&incident) > rank(worst)) worst = &incident;
  }
  return worst;
}

// `labels` has an entry for each GPU of the report.
void write_series(net::Exposition& out, const Series& series, const Report& report,
                  const std::vector<std::string>& labels) {
  out.family(series.name, series.type, kAsDcgm);
  for (size_t i = 0; i < labels.size(); ++i) {
    const Readings& readings = report.gpus[i].readings;
    if (const auto number = readings.number(series.field)) out.sample(labels[i], {}, *number / series.per_unit);
    if (const auto flag = readings.flag(series.field)) out.sample(labels[i], {}, *flag ? 1 : 0);
  }
}

void write_xids(net::Exposition& out, const Report& report, const std::vector<std::string>& labels) {
  out.family("DCGM_FI_DEV_XID_ERRORS", "gauge", "The GPU's open Xid, from the kernel log; 0 without one.");
  const bool reads_log = std::ranges::any_of(
      report.sources, [](const SourceReport& source) { return source.name == "kernel_log" && source.up; });
  for (size_t i = 0; i < labels.size(); ++i) {
    if (const Incident* xid = open_xid(report.gpus[i], report)) {
      out.sample(
          labels[i],
          {{"err_code", std::to_string(*xid->code)}, {"err_msg", xid->summary}, {xid->drill ? "drill" : "", "true"}},
          *xid->code);
    } else if (reads_log && report.gpus[i].health != Health::kUnhealthy) {  // a GPU that is gone logs none
      out.sample(labels[i], {{"err_code", "0"}, {"err_msg", "No Error"}}, 0);
    }
  }
}

}  // namespace

std::string dcgm_metrics(const Report& report) {
  net::Exposition out("");
  std::vector<std::string> labels;
  labels.reserve(report.gpus.size());
  for (const GpuReport& gpu : report.gpus) labels.push_back(labels_of(gpu, report.node));
  for (const Series& series : kSeries) write_series(out, series, report, labels);
  write_xids(out, report, labels);
  return out.take();
}

}  // namespace gpuwitness::compat
