// Where a notification sends its reader. Addresses come from the configuration; a notification adds only a node's name
// and cluster.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "alerting/message.h"
#include "base/result.h"

namespace gpuwitness::alerting {

struct Pages {
  std::string node;  // "{node}" stands for its name, and "{cluster}" for its cluster
  std::string fleet;

  // Refuses an address that could be markup in any chat service.
  static Result<Pages> make(std::string node, std::string fleet);
  // Empty if there is no such page, or the name is no host name.
  std::string of_node(std::string_view node_name, std::string_view cluster) const;
  std::vector<Link> links(std::span<const Notification> notifications, Language language) const;
};

}  // namespace gpuwitness::alerting
