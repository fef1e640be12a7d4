#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/workload.h"

namespace gpuwitness::workloads {

// A device in the kubelet's words, whoever handed it out.
struct HandedDevice {
  Workload workload;   // empty for one that is merely on offer
  std::string source;  // a resource's name, or a DRA driver's
  std::string id;
  bool dynamic = false;  // through DRA
};

// Asks the kubelet's PodResources service. Each call blocks for up to five seconds. Not thread-safe.
class PodResources {
 public:
  explicit PodResources(const std::string& kubelet_dir);
  ~PodResources();

  bool present() const;
  // A pod that has ended is no longer listed.
  Result<std::vector<HandedDevice>> held();
  // The healthy devices of all plugins.
  Result<std::vector<HandedDevice>> offered();

 private:
  struct Connection;

  Connection& connection();
  tl::unexpected<Error> failure(const Error& error);

  std::string socket_;
  std::unique_ptr<Connection> connection_;  // made on first use, as gRPC costs threads and memory
};

}  // namespace gpuwitness::workloads
