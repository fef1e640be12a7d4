#include "outputs/device_plugin/device_list.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::device_plugin {
namespace {

constexpr std::string_view kGpuResource = "nvidia.com/gpu";
constexpr int kMaxUnits = 1024;  // of one GPU

std::vector<MigDevice> mig_devices(const GpuReport& gpu) {
  return gpu.layout.mig_devices.value_or(std::vector<MigDevice>());
}

std::string mig_resource(std::string profile) {
  std::ranges::replace(profile, '+', '.');
  return "nvidia.com/mig-" + profile;
}

// Empty if no GPU has MIG devices. Dead cards count, or one failure could tip the choice and withdraw healthy GPUs;
// but a profile that only they have does not, as they cannot be partitioned anew.
std::string commonest_profile(const Report& report) {
  std::map<std::string, std::pair<bool, int>> counts;
  const bool any_works = std::ranges::any_of(report.gpus, &GpuReport::in_service);
  for (const GpuReport& gpu : report.gpus) {
    for (const MigDevice& device : mig_devices(gpu)) {
      auto& [works, count] = counts[device.profile];
      works = works || gpu.in_service || !any_works;
      ++count;
    }
  }
  const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  return most == counts.end() || !most->second.first ? "" : most->first;
}

class Builder {
 public:
  Builder(const Report& report, const Options& options) : report_(report), options_(options) {}

  void add_replicas(std::string resource, const GpuReport& gpu, const MigDevice* mig) {
    if (options_.rename_shared && options_.replicas > 1) resource += ".shared";
    const std::string& uuid = mig != nullptr ? mig->uuid : gpu.uuid;
    for (int replica = 0; replica < options_.replicas; ++replica) {
      add(resource, gpu,
          {.id = options_.replicas > 1 ? fmt::format("{}{}{}", uuid, workloads::kReplicaMark, replica) : uuid,
           .uuid = uuid,
           .mig_index = mig != nullptr ? std::optional(mig->index) : std::nullopt,
           .healthy = true});
    }
  }

  void add_memory(const GpuReport& gpu) {
    for (int unit = 0; unit < std::min(gpu.layout.memory_mib.value_or(0) / 1024, kMaxUnits); ++unit) {
      add(std::string(workloads::kMemoryResource), gpu,
          {.id = fmt::format("{}{}{}", gpu.uuid, workloads::kUnitMark, unit),
           .uuid = gpu.uuid,
           .healthy = unit < gpu.admitted_memory_mib.value_or(0) / 1024});
    }
  }

  std::map<std::string, Resource> take() { return std::move(resources_); }

 private:
  void add(const std::string& resource_name, const GpuReport& gpu, Device device) {
    Resource& resource = resources_[resource_name];
    resource.name = resource_name;
    if (resource.gpus.empty() || resource.gpus.back().pci != gpu.pci) {
      const auto troubles_it = [&](const Incident& one) { return one.pci == gpu.pci && !one.drill; };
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
  std::map<std::string, Resource> resources_;
};

}  // namespace

const Device* Resource::find(std::string_view id) const {
  const auto found = std::ranges::find(devices, id, &Device::id);
  return found == devices.end() ? nullptr : &*found;
}

DeviceList make_device_list(const Report& report, const Options& options) {
  Builder builder(report, options);
  const std::string single = options.mig == MigStrategy::kSingle ? commonest_profile(report) : "";
  std::string problem;
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.uuid.empty() || gpu.passed_through) continue;
    const auto leave_out = [&](std::string_view why) {
      problem = fmt::format("{} is not offered in full: {}", gpu_name(gpu.index, gpu.pci), why);
    };
    const std::string unlike = fmt::format(
        "mig-strategy single offers only devices of one profile, here {}. Partition all GPUs alike, or use mixed.",
        single);
    if (options.by_memory) {
      if (gpu.layout.mig_on != true && gpu.layout.memory_mib) {
        builder.add_memory(gpu);
      } else if (gpu.admitted) {
        leave_out("sharing by memory needs MIG off, and a memory size from nvidia-smi.");
      }
    } else if (options.mig != MigStrategy::kNone && gpu.layout.mig_on == true) {
      if (!gpu.layout.mig_devices && gpu.in_service) leave_out("nvidia-smi has not listed its MIG devices.");
      for (const MigDevice& device : mig_devices(gpu)) {
        if (single.empty() || !gpu.in_service || device.profile == single) {
          builder.add_replicas(
              options.mig == MigStrategy::kMixed ? mig_resource(device.profile) : std::string(kGpuResource), gpu,
              &device);
        } else {
          leave_out(unlike);
        }
      }
    } else if (single.empty() || !gpu.in_service) {
      builder.add_replicas(std::string(kGpuResource), gpu, nullptr);
    } else {
      leave_out(unlike);
    }
  }
  return {builder.take(), std::move(problem)};
}

}  // namespace gpuwitness::device_plugin
