#include "outputs/device_plugin/device_list.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::device_plugin {
namespace {

constexpr std::string_view kGpuResource = "nvidia.com/gpu";
constexpr int kMaxUnitsPerGpu = 1024;

std::vector<MigDevice> mig_devices(const GpuReport& gpu) {
  return gpu.layout.mig_devices.value_or(std::vector<MigDevice>());
}

std::string mig_resource(std::string profile) {
  std::ranges::replace(profile, '+', '.');
  return "nvidia.com/mig-" + profile;
}

// The one MIG profile that the strategy "single" advertises; empty if there is none.
//
// GPUs that are out of service are counted too, or one failure could tip the choice and remove healthy GPUs from the
// list. But a profile that only such GPUs have is never chosen while another GPU works, as they cannot be partitioned
// anew.
std::string commonest_profile(const Report& report) {
  std::map<std::string, std::pair<bool, int>> ranks;  // whether it is usable, and how many devices have it
  const bool any_in_service = std::ranges::any_of(report.gpus, &GpuReport::in_service);
  for (const GpuReport& gpu : report.gpus) {
    for (const MigDevice& device : mig_devices(gpu)) {
      auto& [is_usable, count] = ranks[device.profile];
      is_usable = is_usable || gpu.in_service || !any_in_service;
      ++count;
    }
  }
  const auto best = std::ranges::max_element(ranks, {}, [](const auto& entry) { return entry.second; });
  return best == ranks.end() || !best->second.first ? "" : best->first;
}

class DeviceListBuilder {
 public:
  DeviceListBuilder(const Report& report, const Options& options)
      : report_(report),
        options_(options),
        single_profile_(options.mig == MigStrategy::kSingle ? commonest_profile(report) : "") {}

  void add_gpu(const GpuReport& gpu) {
    const bool is_partitioned = gpu.layout.mig_on.value_or(false);
    if (options_.by_memory) {
      if (!is_partitioned && gpu.layout.memory_mib) {
        add_memory(gpu);
      } else if (gpu.admitted) {
        note_left_out(gpu, "sharing by memory needs MIG off, and a memory size from nvidia-smi.");
      }
    } else if (is_partitioned && options_.mig != MigStrategy::kNone) {
      add_mig_devices(gpu);
    } else if (fits_strategy(gpu, /*profile=*/"")) {
      add_replicas(std::string(kGpuResource), gpu, nullptr);
      if (is_partitioned && gpu.in_service)
        note_left_out(gpu, "it is in MIG mode, so a pod cannot use it whole. Set mig-strategy to single or mixed.");
    } else {
      note_other_profile(gpu);
    }
  }

  DeviceList take() { return std::move(list_); }

 private:
  // A GPU that is out of service always fits, so that the kubelet goes on showing its devices as unhealthy.
  bool fits_strategy(const GpuReport& gpu, std::string_view profile) const {
    return single_profile_.empty() || profile == single_profile_ || !gpu.in_service;
  }

  void note_left_out(const GpuReport& gpu, std::string_view why) {
    list_.problem = fmt::format("{} is not offered in full: {}", gpu_name(gpu.index, gpu.pci), why);
  }

  void note_other_profile(const GpuReport& gpu) {
    note_left_out(gpu, fmt::format("mig-strategy single offers only devices of one profile, here {}. Partition all "
                                   "GPUs alike, or use mixed.",
                                   single_profile_));
  }

  void add_mig_devices(const GpuReport& gpu) {
    if (!gpu.layout.mig_devices && gpu.in_service) note_left_out(gpu, "nvidia-smi has not listed its MIG devices.");
    if (gpu.layout.mig_devices && gpu.layout.mig_devices->empty() && gpu.in_service)
      note_left_out(gpu, "it is in MIG mode, and has no MIG device. Partition it, or turn MIG off.");
    for (const MigDevice& device : mig_devices(gpu)) {
      if (fits_strategy(gpu, device.profile)) {
        const bool is_mixed = options_.mig == MigStrategy::kMixed;
        add_replicas(is_mixed ? mig_resource(device.profile) : std::string(kGpuResource), gpu, &device);
      } else {
        note_other_profile(gpu);
      }
    }
  }

  // `mig` is null for a whole GPU.
  void add_replicas(std::string resource, const GpuReport& gpu, const MigDevice* mig) {
    if (options_.rename_shared && options_.replicas > 1) resource += ".shared";
    const std::string& uuid = mig != nullptr ? mig->uuid : gpu.uuid;
    for (int replica = 0; replica < options_.replicas; ++replica) {
      add(resource, gpu,
          {.id = options_.replicas > 1 ? fmt::format("{}{}{}", uuid, workloads::kReplicaMark, replica) : uuid,
           .uuid = uuid,
           .mig_index = mig != nullptr ? std::optional(mig->index) : std::nullopt,
           .healthy = mig != nullptr || !gpu.layout.mig_on.value_or(false)});
    }
  }

  void add_memory(const GpuReport& gpu) {
    for (int unit = 0; unit < std::min(gpu.layout.memory_mib.value_or(0) / 1024, kMaxUnitsPerGpu); ++unit) {
      add(std::string(workloads::kMemoryResource), gpu,
          {.id = fmt::format("{}{}{}", gpu.uuid, workloads::kUnitMark, unit),
           .uuid = gpu.uuid,
           .healthy = unit < gpu.admitted_memory_mib.value_or(0) / 1024});
    }
  }

  void add(const std::string& resource_name, const GpuReport& gpu, Device device) {
    Resource& resource = list_.resources[resource_name];
    resource.name = resource_name;
    if (resource.gpus.empty() || resource.gpus.back().pci != gpu.pci) {
      const auto troubles_it = [&](const Incident& incident) { return incident.pci == gpu.pci && !incident.drill; };
      resource.gpus.push_back(
          {.pci = gpu.pci,
           .name = gpu_name(gpu.index, gpu.pci),
           // Indexes shift, so only one that the driver has just given will do.
           .index = gpu.readings[Field::kDriverVersion].is_observed() ? gpu.nvidia_smi_index : std::nullopt,
           .minor = gpu.layout.minor,
           .numa_node = gpu.layout.numa_node,
           .paths = gpu.layout.paths,
           .last_choice = gpu.leftover_memory_mib || std::ranges::any_of(report_.incidents, troubles_it)});
    }
    device.gpu = resource.gpus.size() - 1;
    device.healthy = device.healthy && gpu.in_service && gpu.admitted;
    resource.devices.push_back(std::move(device));
  }

  const Report& report_;
  const Options& options_;
  std::string single_profile_;
  DeviceList list_;
};

}  // namespace

const Device* Resource::find(std::string_view id) const {
  const auto found = std::ranges::find(devices, id, &Device::id);
  return found == devices.end() ? nullptr : &*found;
}

std::optional<std::string> Resource::index_of(const Device& device) const {
  const std::optional<int> index = gpus[device.gpu].index;
  if (!index) return std::nullopt;
  return device.mig_index ? fmt::format("{}:{}", *index, *device.mig_index) : std::to_string(*index);
}

std::string Resource::name_for_runtime(const Device& device, const Options& options) const {
  return options.by_index ? index_of(device).value_or(device.uuid) : device.uuid;
}

DeviceList make_device_list(const Report& report, const Options& options) {
  DeviceListBuilder builder(report, options);
  for (const GpuReport& gpu : report.gpus) {
    if (!gpu.uuid.empty() && !gpu.passed_through) builder.add_gpu(gpu);
  }
  return builder.take();
}

}  // namespace gpuwitness::device_plugin
