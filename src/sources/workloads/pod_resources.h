#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/workload.h"

namespace gpuwitness::workloads {

// A device as the kubelet lists it, of any plugin or DRA driver.
struct KubeletDevice {
  Workload workload;   // empty in the list of allocatable devices
  std::string source;  // a resource's name, or a DRA driver's
  std::string id;
  bool is_dra = false;  // it comes from Dynamic Resource Allocation
};

// Asks the kubelet's PodResources service. Each call blocks for up to five seconds. Not thread-safe.
class PodResources {
 public:
  explicit PodResources(const std::string& kubelet_dir);
  ~PodResources();

  bool socket_exists() const;
  // The devices that containers hold. A pod that has ended is not listed.
  Result<std::vector<KubeletDevice>> allocated();
  // The healthy devices of all plugins.
  Result<std::vector<KubeletDevice>> allocatable();

 private:
  struct Connection;

  Connection& connection();
  // Drops the connection, and words the error for the operator.
  tl::unexpected<Error> failure(const Error& error);

  std::string socket_;
  std::unique_ptr<Connection> connection_;  // made on first use, as gRPC costs threads and memory
};

}  // namespace gpuwitness::workloads
