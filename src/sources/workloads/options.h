#pragma once

#include <optional>
#include <string>

#include "base/time.h"
#include "platform/kube_api/options.h"

namespace gpuwitness::workloads {

struct Options {
  std::string kubelet_dir = "/var/lib/kubelet";
  Duration interval = 15s;
  bool expects_kubelet = false;             // if so, a missing kubelet is reported as a problem
  std::optional<kube_api::ApiOptions> api;  // without it, pods have no UID and no owner
};

}  // namespace gpuwitness::workloads
