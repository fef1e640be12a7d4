// The kubelet takes a second plugin for the same GPUs without a word, and then hands them out twice or not at all.
#pragma once

#include <functional>

#include "base/result.h"
#include "outputs/device_plugin/device_list.h"

namespace gpuwitness::device_plugin {

// The socket of a running plugin or DRA driver that is known by its name to offer NVIDIA GPUs; empty if there is none.
// It only connects: a stream of ours could take a fault that was meant for the kubelet.
std::string named_rival(const std::string& kubelet_dir, const std::function<bool(std::string_view)>& is_ours);

// Finds a plugin of any name by what the kubelet offers. Ask only while we are not registered.
class UnnamedRival {
 public:
  // A resource under which it already offers one of these GPUs, or one of these names; empty if there is none. If the
  // kubelet is there and does not say, a rival stands while all its possible sockets do; without one, this fails.
  Result<std::string> find(const std::string& kubelet_dir, const DeviceList& offer,
                           const std::function<bool(std::string_view)>& is_ours);

 private:
  std::string found_;
  std::vector<std::string> suspects_;
};

}  // namespace gpuwitness::device_plugin
