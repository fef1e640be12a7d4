#pragma once

#include <memory>

#include "outputs/device_plugin/device_list.h"

namespace gpuwitness::device_plugin {

constexpr std::string_view kSocketPrefix = "gpuwitness-";

// Serves one resource to the kubelet on a socket of its own. Calls are answered on gRPC's threads, from memory.
// Not thread-safe.
class Endpoint {
 public:
  // `folder` is the kubelet's device-plugins folder. `options` must outlive it.
  Endpoint(std::string folder, const std::string& resource_name, const Options& options);
  ~Endpoint();

  // Open streams send the new list at once.
  void set(Resource resource);
  // Whether the running kubelet has accepted it, and still watches its list.
  bool registered() const;
  // Binds the socket if a starting kubelet has deleted it, and registers. It blocks for up to five seconds.
  Result<> register_now();
  // Whether this file of the folder is its own socket.
  bool owns(std::string_view file) const { return file == socket_name_ && bound(); }

 private:
  class Service;

  // Whether the socket file is still the one that this endpoint made.
  bool bound() const;

  std::string folder_;
  std::string resource_name_;
  std::string socket_name_;
  const Options& options_;
  std::string own_identity_;      // of its socket file, from os::file_identity()
  std::string kubelet_identity_;  // of kubelet.sock when it registered; a kubelet that restarts makes a new file
  std::unique_ptr<Service> service_;
};

}  // namespace gpuwitness::device_plugin
