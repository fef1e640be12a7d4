// The answer to the kubelet's Allocate call. It only names a container's GPUs: NVIDIA's toolkit or a CDI runtime does
// the rest.
#pragma once

#include "outputs/device_plugin/device_list.h"

namespace gpuwitness::device_plugin {

struct AllocateResponse {
  struct Path {
    std::string in_container;
    std::string on_host;
  };

  std::map<std::string, std::string> variables;
  std::vector<Path> mounts;
  std::vector<Path> device_nodes;
  std::map<std::string, std::string> annotations;
  std::vector<std::string> cdi_devices;
};

// An error becomes the message of the failed pod. It asks no driver, and looks only at which device nodes exist.
Result<AllocateResponse> make_allocate_response(const Resource& resource, const std::vector<std::string>& ids,
                                                const Options& options);

}  // namespace gpuwitness::device_plugin
