// Reads the node's specifications for the Container Device Interface (CDI). They tell the container runtime which
// files a device's name stands for.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/result.h"

namespace gpuwitness::device_plugin {

struct CdiSpec {
  std::vector<std::string> devices;  // "KIND=NAME"
  std::vector<std::string> files;    // the node's paths of what it mounts or runs for every device
};

// Takes JSON or YAML. Pure.
Result<CdiSpec> parse_cdi_spec(std::string_view text);

// The specifications in the node's /etc/cdi and /run/cdi. A file is parsed again only when it has changed. Not
// thread-safe.
class CdiSpecs {
 public:
  explicit CdiSpecs(std::string host_root) : host_root_(std::move(host_root)) {}

  // Each "KIND=NAME" of these kinds with which a container can start. That leaves out a name that two files of one
  // folder define, and those of a file that names what is gone, as after a driver upgrade.
  std::set<std::string> usable_devices(const std::vector<std::string>& kinds);

 private:
  struct File {
    std::string identity;
    CdiSpec spec;  // empty if it is of another kind, or cannot be read
  };

  std::string host_root_;
  std::map<std::string, File> files_;  // by path
};

}  // namespace gpuwitness::device_plugin
