#pragma once

#include <string>

#include "base/time.h"
#include "platform/kube_api/options.h"

namespace gpuwitness::node_conditions {

struct Options {
  kube_api::ApiOptions api;
  Duration interval = 15s;  // how often the Node is read while a request for a reboot may arrive
  std::string reboot_file;  // kured's sentinel; empty: none is written
  std::string boot;         // the id of this boot
};

}  // namespace gpuwitness::node_conditions
