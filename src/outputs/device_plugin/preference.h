// The answer to the kubelet's GetPreferredAllocation call.
#pragma once

#include "outputs/device_plugin/device_list.h"

namespace gpuwitness::device_plugin {

// Which `size` of the `available` ids a container should get, beginning with the `required` ones. It never fails, as
// that would fail the pod for good; where there is no good choice it gives fewer, and the kubelet picks the rest.
std::vector<std::string> preferred_allocation(const Resource& resource, const std::vector<std::string>& available,
                                              const std::vector<std::string>& required, size_t size);

}  // namespace gpuwitness::device_plugin
