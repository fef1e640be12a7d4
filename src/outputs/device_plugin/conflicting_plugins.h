// Finds another plugin that advertises the same GPUs. The kubelet accepts a second one without a warning, and then
// allocates them twice or not at all.
#pragma once

#include <functional>

#include "base/result.h"
#include "outputs/device_plugin/device_list.h"

namespace gpuwitness::device_plugin {

// Whether a file in the kubelet's device-plugins folder is one of this process's sockets.
using IsOwnSocket = std::function<bool(std::string_view file)>;

// The socket of a running plugin or DRA driver whose name shows that it advertises NVIDIA GPUs; empty if there is none.
// It never blocks. It only connects: a stream that it opened could consume a fault that was meant for the kubelet.
std::string find_conflict_by_socket_name(const std::string& kubelet_dir, const IsOwnSocket& is_own);

// Finds a conflicting plugin of any name by the devices that the kubelet can allocate. Use it only while this process
// is not registered, or it finds our own devices. Not thread-safe.
class ConflictByDevices {
 public:
  // Describes a resource that has one of our GPUs or one of our resources' names; empty if there is none. It blocks for
  // up to five seconds.
  //
  // If the kubelet does not answer, the last conflict stands for as long as all the sockets that it may be on are live.
  // Without such a conflict, the call fails.
  Result<std::string> find(const std::string& kubelet_dir, const DeviceList& ours, const IsOwnSocket& is_own);

 private:
  std::string last_conflict_;
  std::vector<std::string> suspect_sockets_;  // the other plugins at the kubelet's last answer
};

}  // namespace gpuwitness::device_plugin
