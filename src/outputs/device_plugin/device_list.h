// The report as the devices that are advertised to the kubelet. It is pure.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/report.h"
#include "outputs/device_plugin/options.h"
#include "sources/workloads/device_ids.h"

namespace gpuwitness::device_plugin {

// What an allocation needs to know of a GPU.
struct ListedGpu {
  Pci pci;
  std::string name;  // for people
  std::optional<int> index;
  std::optional<int> minor;
  std::optional<int> numa_node;
  std::map<Pci, std::string> paths;  // to each other GPU, as nvidia-smi topo spells them
  bool last_choice = false;          // it has an open incident, or keeps memory that no pod accounts for

  bool operator==(const ListedGpu&) const = default;
};

// A GPU, a MIG device, or a share of either.
struct Device {
  std::string id;    // for the kubelet
  std::string uuid;  // of the GPU or MIG device
  std::optional<int> mig_index;
  size_t gpu = 0;  // in Resource::gpus
  bool healthy = false;
  std::string cdi_name;  // "KIND=NAME", where CDI is used

  bool operator==(const Device&) const = default;
};

struct Resource {
  std::string name;
  std::vector<ListedGpu> gpus;
  std::vector<Device> devices;
  std::set<ListStrategy> strategies;

  bool operator==(const Resource&) const = default;
  bool by_memory() const { return name == workloads::kMemoryResource; }
  // Null if there is none.
  const Device* find(std::string_view id) const;
  // "3", or "3:1" for a MIG device; none unless the driver has just given it.
  std::optional<std::string> index_of(const Device& device) const;
  // Its UUID or its index, as the options ask.
  std::string name_for_runtime(const Device& device, const Options& options) const;
};

struct DeviceList {
  std::map<std::string, Resource> resources;
  std::string problem;  // why some GPU is left out
};

// It leaves the strategies and the CDI names to ContainerRuntime.
DeviceList make_device_list(const Report& report, const Options& options);

}  // namespace gpuwitness::device_plugin
