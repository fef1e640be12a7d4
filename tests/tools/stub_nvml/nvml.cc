// A stub of libnvidia-ml.so.1, with the functions that NVIDIA's real nvidia-smi calls for the agent's command lines.
// The wording, layout and exit status of the output are then the real program's; only the values are made up.
//
// The structures repeat the layouts of NVML's published interface. nvidia-smi also calls a table of private functions;
// their positions were found by running it.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "node.h"

namespace {

using stub::Gpu;
using stub::Status;
using enum stub::Status;

constexpr uint64_t kLinkSpeed = 26562;  // MB/s
constexpr uint64_t kLinkAsleep = 2;
constexpr uint64_t kMib = 1 << 20;

struct PciInfo {
  std::array<char, 16> short_address;
  uint32_t domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> address;
};
struct PciInfoExt {
  uint32_t version, domain, bus, device, device_id, subsystem_id, base_class, sub_class;
  std::array<char, 32> address;
};
struct Memory {
  uint64_t total, free, used;
};
struct MemoryV2 {
  uint32_t version;
  uint64_t total, reserved, free, used;
};
struct Fabric {
  std::array<char, 16> cluster;
  Status status;
  uint32_t clique;
  uint8_t state;
};
struct FabricVersioned {
  uint32_t version;  // its low bits are the structure's size
  Fabric fabric;
  uint32_t health_mask;
  uint8_t health_summary;
};
struct FieldValue {
  uint32_t id, scope;
  int64_t timestamp, latency;
  uint32_t type;
  Status status;
  uint64_t value;
};
struct GpmMetrics {
  struct Metric {
    uint32_t id;
    Status status;
    double value;
    std::array<const char*, 3> names;
  };
  uint32_t version, count;
  std::array<void*, 2> samples;
  std::array<Metric, 98> metrics;
};
struct ProcessInfo {
  uint32_t pid;
  uint64_t memory;
  uint32_t gpu_instance, compute_instance;
};
struct PrivateProcess {
  ProcessInfo info;
  uint64_t protected_memory;
  std::array<char, 4096> name;
};

// Every exported function ends in this.
Status counted(Status status = kSuccess) {
  stub::count_call();
  return status;
}

// A cell such as "[N/A]" stands for the error that makes nvidia-smi print it.
Status status_of(const Gpu* gpu, const std::string& field) {
  const auto cell = gpu->cells.find(field);
  if (cell == gpu->cells.end() || cell->second == "[N/A]") return kNotSupported;
  if (cell->second == "[GPU is lost]") return kGpuIsLost;
  if (cell->second == "[GPU requires reset]") return kResetRequired;
  if (cell->second == "[Insufficient Permissions]") return kNoPermission;
  return cell->second.starts_with('[') ? kUnknownError : kSuccess;
}

double value_of(const Gpu* gpu, const std::string& field) {
  const std::string& cell = gpu->cells.at(field);
  if (cell == "Enabled" || cell == "Yes") return 1;
  return std::strtod(cell.c_str() + (field == "pstate" ? 1 : 0), nullptr);
}

template <class Number>
Status number(const Gpu* gpu, const std::string& field, Number* out, double scale = 1) {
  const Status status = status_of(gpu, field);
  if (status == kSuccess) *out = static_cast<Number>(std::llround(value_of(gpu, field) * scale));
  return status;
}

Status copy(std::string_view text, char* out, size_t size) {
  if (text.size() >= size) return kInsufficientSize;
  out[text.copy(out, size)] = '\0';
  return kSuccess;
}

Status text(const Gpu* gpu, const std::string& field, char* out, size_t size) {
  const Status status = status_of(gpu, field);
  return status == kSuccess ? copy(gpu->cells.at(field), out, size) : status;
}

// The position of the cell's text among `words`.
uint32_t choice(const Gpu* gpu, const std::string& field, std::initializer_list<std::string_view> words) {
  return static_cast<uint32_t>(std::ranges::find(words, gpu->cells.at(field)) - words.begin());
}

template <class Info>
void fill_address(const std::string& address, Info* info) {
  std::sscanf(address.c_str(), "%x:%x:%x", &info->domain, &info->bus, &info->device);
  info->device_id = 0x233010de;
  std::snprintf(info->address.data(), info->address.size(), "%08X:%02X:%02X.0", info->domain, info->bus, info->device);
}

Status fill_pci(const std::string& address, PciInfo* info) {
  fill_address(address, info);
  return copy(info->address.data() + 4, info->short_address.data(), info->short_address.size());
}

Status open_gpu(uint32_t index, Gpu** out) {
  auto& gpus = stub::node().gpus;
  if (index >= gpus.size()) return kInvalidArgument;
  *out = &gpus[index];
  return gpus[index].lost ? kUnknownError : kSuccess;
}

bool is_gpu(const void* handle) {
  return std::ranges::any_of(stub::node().gpus, [&](const Gpu& gpu) { return &gpu == handle; });
}

// MIG shuts every link down.
bool is_up(const Gpu* gpu, uint32_t link) { return gpu->mig_devices.empty() && !gpu->links_down.contains(link); }

Status fill_fabric(const Gpu* gpu, Fabric* fabric) {
  const Status status = status_of(gpu, "fabric.state");
  if (status != kSuccess) return status;
  *fabric = {.status = gpu->cells.at("fabric.status") == "Unknown Error" ? kUnknownError : kSuccess};
  fabric->state = static_cast<uint8_t>(choice(gpu, "fabric.state", {"N/A", "Not Started", "In Progress", "Completed"}));
  return kSuccess;
}

// nvmlDeviceGetFieldValues, by NVML's field numbers.
Status read_field(const Gpu* gpu, uint32_t id, uint32_t link, uint64_t* out) {
  const auto constant = [&](uint64_t value) {
    *out = value;
    return kSuccess;
  };
  if ((id >= 84 && id <= 89) || (id >= 132 && id <= 137)) return constant(kLinkSpeed);  // 470 has one for each link
  switch (id) {
    case 82:
      return number(gpu, "temperature.memory", out);
    case 91:
      return constant(stub::node().links);
    case 94:
      return constant(3);  // PCIe replays
    case 146:
      return link < gpu->link_ends.size() ? constant(gpu->link_ends[link].link) : kNotSupported;
    case 147:
      return constant(gpu->link_ends.size());  // links to switches
    case 161:
      return constant(2);  // a link's replays
    case 162:
      return constant(0);  // its recoveries
    case 90:
    case 164:
      return constant(kLinkSpeed);
    case 165:
      return constant(gpu->links_asleep.contains(link) ? kLinkAsleep : uint64_t{is_up(gpu, link)});
    case 185:
    case 186:
      return number(gpu, "power.draw", out, 1000);
    case 189:
      return number(gpu, "power.default_limit", out, 1000);
    case 190:
      return number(gpu, "enforced.power.limit", out, 1000);
    case 192:
      return number(gpu, "power.limit", out, 1000);
    case 230:
      return constant(choice(gpu, "gpu_recovery_action", {"None", "Reset", "Reboot", "Drain P2P"}));
    default:
      return kNotSupported;
  }
}

Status list_processes(const Gpu* gpu, uint32_t* count, PrivateProcess* out) {
  *count = static_cast<uint32_t>(gpu->processes.size());
  for (const stub::Process& process : gpu->processes) {
    *out = {{process.pid, process.memory_mib * kMib, UINT32_MAX, UINT32_MAX}};
    copy(process.name, out->name.data(), out->name.size());
    ++out;
  }
  return kSuccess;
}

// The positions in the private table of the functions that matter.
enum PrivateFunction : uint8_t {
  kPathBetween = 23,
  kWriteLog = 26,
  kMonitoringSupported = 72,
  kAddressOfIndex = 81,
  kEnforcedPowerLimit = 108,
  kLinkEccErrors = 208,
  kListProcesses = 213,
  kTemperatureMargin = 240,
};

Status call_private(size_t position, void* first, void* second, void* third) {
  constexpr uint32_t kAcrossTheSystem = 50;
  const auto* gpu = static_cast<const Gpu*>(first);
  auto* out = static_cast<uint32_t*>(second);
  switch (position) {
    case kWriteLog:
      return kSuccess;  // it asks the driver nothing, and so is not counted
    case kPathBetween:
      *static_cast<uint32_t*>(third) = kAcrossTheSystem;
      return counted();
    case kMonitoringSupported:
      *out = 1;
      return counted();
    case kAddressOfIndex: {
      const auto index = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(first));
      if (index >= stub::node().gpus.size()) return counted(kInvalidArgument);
      const Gpu& named = stub::node().gpus[index];
      return counted(
          copy(named.cells.at("pci.bus_id").substr(4), static_cast<char*>(second), sizeof(PciInfo::address)));
    }
    case kEnforcedPowerLimit:
      return counted(number(gpu, "enforced.power.limit", out, 1000));
    case kLinkEccErrors:
      return counted();  // the caller's counter stays 0
    case kListProcesses:
      return counted(list_processes(gpu, out, static_cast<PrivateProcess*>(third)));
    case kTemperatureMargin:
      return counted(number(gpu, "temperature.gpu.tlimit", out));
    default:
      return counted(is_gpu(first) ? kNotSupported : kSuccess);
  }
}

template <size_t kPosition>
Status private_function(void* first, void* second, void* third) {
  return call_private(kPosition, first, second, third);
}

template <size_t... kPositions>
auto private_table(std::index_sequence<kPositions...> /*positions*/) {
  std::array<uintptr_t, sizeof...(kPositions)> table = {reinterpret_cast<uintptr_t>(&private_function<kPositions>)...};
  table[0] = sizeof table;
  return table;
}

}  // namespace

// clang-format off
extern "C" {

Status nvmlInit_v2() { return counted(stub::node().start_status); }
Status nvmlInitWithFlags() { return nvmlInit_v2(); }
Status nvmlShutdown() { return counted(); }

const char* nvmlErrorString(Status status) {
  switch (status) {
    case kSuccess: return "Success";
    case kNotSupported: return "Not Supported";
    case kNoPermission: return "Insufficient Permissions";
    case kGpuIsLost: return "GPU is lost";
    case kResetRequired: return "GPU requires reset";
    case kVersionMismatch: return "Driver/library version mismatch";
    default: return "Unknown Error";
  }
}

Status nvmlInternalGetExportTable(const void** out) {
  static const auto kTable = private_table(std::make_index_sequence<512>());
  *out = kTable.data();
  return counted();
}

// nvidia-smi refuses a library of another release.
Status nvmlSystemGetDriverVersion(char* out, uint32_t size) { return counted(copy(std::getenv("STUB_NVML_VERSION"), out, size)); }
Status nvmlSystemGetNVMLVersion(char* out, uint32_t size) { return counted(copy("12." + std::string(std::getenv("STUB_NVML_VERSION")), out, size)); }
Status nvmlSystemGetCudaDriverVersion_v2(int* out) { *out = 12020; return counted(); }

Status nvmlDeviceGetCount_v2(uint32_t* out) { *out = static_cast<uint32_t>(stub::node().gpus.size()); return counted(); }
Status nvmlDeviceGetHandleByIndex_v2(uint32_t index, Gpu** out) { return counted(open_gpu(index, out)); }
Status nvmlDeviceGetIndex(Gpu* gpu, uint32_t* out) { *out = gpu->index; return counted(); }
Status nvmlDeviceGetMinorNumber(Gpu* gpu, uint32_t* out) { return nvmlDeviceGetIndex(gpu, out); }
Status nvmlDeviceGetName(Gpu* gpu, char* out, uint32_t size) { return counted(text(gpu, "name", out, size)); }
Status nvmlDeviceGetUUID(Gpu* gpu, char* out, uint32_t size) { return counted(text(gpu, "uuid", out, size)); }
Status nvmlDeviceGetVbiosVersion(Gpu* gpu, char* out, uint32_t size) { return counted(text(gpu, "vbios_version", out, size)); }
Status nvmlDeviceGetSerial(Gpu* gpu, char* out, uint32_t size) { return counted(text(gpu, "serial", out, size)); }
Status nvmlDeviceGetPciInfo_v3(Gpu* gpu, PciInfo* out) { return counted(fill_pci(gpu->cells.at("pci.bus_id"), out)); }
Status nvmlDeviceGetPciInfoExt(Gpu* gpu, PciInfoExt* out) { fill_address(gpu->cells.at("pci.bus_id"), out); return counted(); }

Status nvmlDeviceGetBrand(Gpu* /*gpu*/, uint32_t* out) { *out = 2; return counted(); }  // Tesla
Status nvmlDeviceGetArchitecture(Gpu* /*gpu*/, uint32_t* out) { *out = 9; return counted(); }  // Hopper
Status nvmlDeviceGetVirtualizationMode(Gpu* /*gpu*/, uint32_t* out) { *out = 0; return counted(); }
Status nvmlDeviceGetSupportedClocksThrottleReasons(Gpu* /*gpu*/, uint64_t* out) { *out = 0x1ff; return counted(); }
Status nvmlDeviceGetSupportedClocksEventReasons(Gpu* /*gpu*/, uint64_t* out) { *out = 0x1ff; return counted(); }
Status nvmlDeviceGetCpuAffinity() { return counted(kNotSupported); }
Status nvmlDeviceGetMemoryAffinity() { return counted(kNotSupported); }
Status nvmlDeviceGetJpgUtilization() { return counted(kNotSupported); }
Status nvmlDeviceGetOfaUtilization() { return counted(kNotSupported); }
Status nvmlDeviceGetRetiredPages() { return counted(kNotSupported); }
Status nvmlDeviceGetRetiredPagesPendingStatus() { return counted(kNotSupported); }

Status nvmlDeviceGetComputeRunningProcesses_v2(Gpu* gpu, uint32_t* count, ProcessInfo* out) {
  *count = static_cast<uint32_t>(gpu->processes.size());
  for (const stub::Process& process : gpu->processes) *out++ = {process.pid, process.memory_mib * kMib, UINT32_MAX, UINT32_MAX};
  return counted();
}

Status nvmlSystemGetProcessName(uint32_t pid, char* out, uint32_t size) {
  for (const Gpu& gpu : stub::node().gpus) {
    const auto process = std::ranges::find(gpu.processes, pid, &stub::Process::pid);
    if (process != gpu.processes.end()) return counted(copy(process->name, out, size));
  }
  return counted(kNotFound);
}

Status nvmlDeviceGetCudaComputeCapability(Gpu* gpu, int* major, int* minor) {
  std::sscanf(gpu->cells.at("compute_cap").c_str(), "%d.%d", major, minor);
  return counted();
}

// The first reading that needs the GPU's firmware, and so the one that hangs.
Status nvmlDeviceGetPowerUsage(Gpu* gpu, uint32_t* out) { stub::wait_while_hung(*gpu); return counted(number(gpu, "power.draw", out, 1000)); }
Status nvmlDeviceGetPowerManagementLimit(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "power.limit", out, 1000)); }
Status nvmlDeviceGetEnforcedPowerLimit(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "enforced.power.limit", out, 1000)); }
Status nvmlDeviceGetPowerManagementDefaultLimit(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "power.default_limit", out, 1000)); }
Status nvmlDeviceGetTemperature(Gpu* gpu, int /*sensor*/, uint32_t* out) { return counted(number(gpu, "temperature.gpu", out)); }
Status nvmlDeviceGetTemperatureV(Gpu* gpu, uint32_t* out) { return nvmlDeviceGetTemperature(gpu, 0, out + 2); }
Status nvmlDeviceGetMarginTemperature(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "temperature.gpu.tlimit", out + 1)); }
Status nvmlDeviceGetFanSpeed(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "fan.speed", out)); }
Status nvmlDeviceGetClockInfo(Gpu* gpu, int clock, uint32_t* out) { return counted(number(gpu, clock == 0 ? "clocks.gr" : clock == 1 ? "clocks.sm" : "clocks.mem", out)); }
Status nvmlDeviceGetMaxClockInfo(Gpu* gpu, int clock, uint32_t* out) { return counted(number(gpu, clock < 2 ? "clocks.max.sm" : "clocks.max.mem", out)); }
Status nvmlDeviceGetPerformanceState(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "pstate", out)); }
Status nvmlDeviceGetCurrentClocksThrottleReasons(Gpu* gpu, uint64_t* out) { return counted(number(gpu, "clocks_throttle_reasons.active", out)); }
Status nvmlDeviceGetCurrentClocksEventReasons(Gpu* gpu, uint64_t* out) { return nvmlDeviceGetCurrentClocksThrottleReasons(gpu, out); }
Status nvmlDeviceGetEncoderUtilization(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "utilization.encoder", out)); }
Status nvmlDeviceGetDecoderUtilization(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "utilization.decoder", out)); }
Status nvmlDeviceGetPersistenceMode(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "persistence_mode", out)); }
Status nvmlDeviceGetCurrPcieLinkGeneration(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "pcie.link.gen.current", out)); }
Status nvmlDeviceGetMaxPcieLinkGeneration(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "pcie.link.gen.max", out)); }
Status nvmlDeviceGetCurrPcieLinkWidth(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "pcie.link.width.current", out)); }
Status nvmlDeviceGetMaxPcieLinkWidth(Gpu* gpu, uint32_t* out) { return counted(number(gpu, "pcie.link.width.max", out)); }
Status nvmlDeviceGetPcieReplayCounter(Gpu* /*gpu*/, uint32_t* out) { *out = 3; return counted(); }
Status nvmlDeviceGetPcieThroughput(Gpu* /*gpu*/, int received, uint32_t* out) { *out = received != 0 ? 5 << 10 : 7 << 10; return counted(); }

Status nvmlDeviceGetUtilizationRates(Gpu* gpu, uint32_t* out) {
  number(gpu, "utilization.memory", out + 1);
  return counted(number(gpu, "utilization.gpu", out));
}

Status nvmlDeviceGetMemoryInfo_v2(Gpu* gpu, MemoryV2* out) {
  number(gpu, "memory.total", &out->total, kMib);
  number(gpu, "memory.reserved", &out->reserved, kMib);
  number(gpu, "memory.free", &out->free, kMib);
  return counted(number(gpu, "memory.used", &out->used, kMib));
}

Status nvmlDeviceGetMemoryInfo(Gpu* gpu, Memory* out) {
  MemoryV2 memory{};
  const Status status = nvmlDeviceGetMemoryInfo_v2(gpu, &memory);
  *out = {memory.total, memory.free, memory.used};
  return status;
}

Status nvmlDeviceGetEccMode(Gpu* gpu, uint32_t* current, uint32_t* pending) {
  number(gpu, "ecc.mode.current", pending);
  return counted(number(gpu, "ecc.mode.current", current));
}

Status nvmlDeviceGetMigMode(Gpu* gpu, uint32_t* current, uint32_t* pending) {
  number(gpu, "mig.mode.current", pending);
  return counted(number(gpu, "mig.mode.current", current));
}

Status nvmlDeviceGetTotalEccErrors(Gpu* gpu, int uncorrected, int aggregate, uint64_t* out) {
  const std::string errors = uncorrected != 0 ? "ecc.errors.uncorrected" : "ecc.errors.corrected";
  return counted(number(gpu, errors + (aggregate != 0 ? ".aggregate.total" : ".volatile.total"), out));
}

Status nvmlDeviceGetRemappedRows(Gpu* gpu, uint32_t* correctable, uint32_t* uncorrectable, uint32_t* pending, uint32_t* failed) {
  number(gpu, "remapped_rows.correctable", correctable);
  number(gpu, "remapped_rows.uncorrectable", uncorrectable);
  number(gpu, "remapped_rows.pending", pending);
  return counted(number(gpu, "remapped_rows.failure", failed));
}

Status nvmlDeviceGetGpuFabricInfo(Gpu* gpu, Fabric* out) { return counted(fill_fabric(gpu, out)); }

Status nvmlDeviceGetGpuFabricInfoV(Gpu* gpu, FabricVersioned* out) {
  number(gpu, "fabric_health_mask", &out->health_mask);
  if ((out->version & 0xffffff) >= sizeof *out) number(gpu, "fabric_health_summary", &out->health_summary);
  return counted(fill_fabric(gpu, &out->fabric));
}

Status nvmlDeviceGetFieldValues(Gpu* gpu, int count, FieldValue* values) {
  constexpr uint32_t kUnsignedLongLong = 3;
  for (FieldValue* field = values; field < values + count; ++field) {
    field->type = kUnsignedLongLong;
    field->status = read_field(gpu, field->id, field->scope, &field->value);
  }
  return counted();
}

Status nvmlDeviceGetNvLinkState(Gpu* gpu, uint32_t link, uint32_t* out) {
  *out = is_up(gpu, link) ? 1 : 0;
  return counted(link < stub::node().links ? kSuccess : kInvalidArgument);
}

Status nvmlDeviceGetNvLinkErrorCounter(Gpu* gpu, uint32_t link, uint32_t counter, uint64_t* out) {
  *out = 0;
  return counted(counter == 0 ? read_field(gpu, 161, link, out) : kSuccess);
}

Status nvmlDeviceGetNvLinkRemotePciInfo_v2(Gpu* gpu, uint32_t link, PciInfo* out) {
  return counted(link < gpu->link_ends.size() ? fill_pci(gpu->link_ends[link].address, out) : kNotSupported);
}

Status nvmlDeviceGetMaxMigDeviceCount(Gpu* gpu, uint32_t* out) { *out = static_cast<uint32_t>(gpu->mig_devices.size()); return counted(); }

Status nvmlDeviceGetMigDeviceHandleByIndex(Gpu* gpu, uint32_t index, Gpu** out) {
  if (index >= gpu->mig_devices.size()) return counted(kNotFound);
  *out = &gpu->mig_devices[index];
  return counted();
}

Status nvmlGpmQueryDeviceSupport(Gpu* /*gpu*/, uint32_t* out) { out[1] = 1; return counted(); }
Status nvmlGpmSampleAlloc(void** out) { *out = static_cast<void*>(out); return counted(); }
Status nvmlGpmSampleFree() { return counted(); }
Status nvmlGpmSampleGet() { return counted(); }

// Each metric's value is 50 more than its number, which shows a column that is taken for another.
Status nvmlGpmMetricsGet(GpmMetrics* out) {
  for (uint32_t i = 0; i < out->count; ++i) out->metrics[i] = {out->metrics[i].id, kSuccess, 50.0 + out->metrics[i].id};
  return counted();
}

// Only nvidia-smi -q calls these.
Status nvmlEventSetCreate() { return counted(); }
Status nvmlEventSetFree() { return counted(); }
Status nvmlDeviceGetAccountingBufferSize() { return counted(kNotSupported); }
Status nvmlDeviceGetAccountingMode() { return counted(kNotSupported); }
Status nvmlDeviceGetApplicationsClock() { return counted(kNotSupported); }
Status nvmlDeviceGetAutoBoostedClocksEnabled() { return counted(kNotSupported); }
Status nvmlDeviceGetBAR1MemoryInfo() { return counted(kNotSupported); }
Status nvmlDeviceGetBoardId() { return counted(kNotSupported); }
Status nvmlDeviceGetBoardPartNumber() { return counted(kNotSupported); }
Status nvmlDeviceGetBridgeChipInfo() { return counted(kNotSupported); }
Status nvmlDeviceGetClock() { return counted(kNotSupported); }
Status nvmlDeviceGetComputeMode() { return counted(kNotSupported); }
Status nvmlDeviceGetConfComputeProtectedMemoryUsage() { return counted(kNotSupported); }
Status nvmlDeviceGetDefaultApplicationsClock() { return counted(kNotSupported); }
Status nvmlDeviceGetDisplayActive() { return counted(kNotSupported); }
Status nvmlDeviceGetDisplayMode() { return counted(kNotSupported); }
Status nvmlDeviceGetDriverModel() { return counted(kNotSupported); }
Status nvmlDeviceGetEncoderStats() { return counted(kNotSupported); }
Status nvmlDeviceGetFBCStats() { return counted(kNotSupported); }
Status nvmlDeviceGetGpuMaxPcieLinkGeneration() { return counted(kNotSupported); }
Status nvmlDeviceGetGpuOperationMode() { return counted(kNotSupported); }
Status nvmlDeviceGetGraphicsRunningProcesses_v2() { return counted(kNotSupported); }
Status nvmlDeviceGetGridLicensableFeatures_v4() { return counted(kNotSupported); }
Status nvmlDeviceGetGspFirmwareVersion() { return counted(kNotSupported); }
Status nvmlDeviceGetHostVgpuMode() { return counted(kNotSupported); }
Status nvmlDeviceGetInforomImageVersion() { return counted(kNotSupported); }
Status nvmlDeviceGetInforomVersion() { return counted(kNotSupported); }
Status nvmlDeviceGetLastBBXFlushTime() { return counted(kNotSupported); }
Status nvmlDeviceGetMemoryErrorCounter() { return counted(kNotSupported); }
Status nvmlDeviceGetModuleId() { return counted(kNotSupported); }
Status nvmlDeviceGetMultiGpuBoard() { return counted(kNotSupported); }
Status nvmlDeviceGetPowerManagementLimitConstraints() { return counted(kNotSupported); }
Status nvmlDeviceGetPowerManagementMode() { return counted(kNotSupported); }
Status nvmlDeviceGetRowRemapperHistogram() { return counted(kNotSupported); }
Status nvmlDeviceGetSramEccErrorStatus() { return counted(kNotSupported); }
Status nvmlDeviceGetTemperatureThreshold() { return counted(kNotSupported); }

}  // extern "C"
// clang-format on
