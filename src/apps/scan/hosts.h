// Decides which machine each log is from. Pure functions, which any thread may call.
#pragma once

#include <map>

#include "apps/scan/host_names.h"
#include "apps/scan/saved_log.h"

namespace gpuwitness::scan {

struct Machines {
  std::map<std::string, std::vector<SavedLog*>> logs_by_host;
  HostNames names;  // without their clusters
};

// Gives each log a host, by the first of these that applies:
//   1. the name of the sosreport that it is in;
//   2. the name that its own text gives;
//   3. a name of 1 or 2 that its path has, or the only such name among the logs with the same path;
//   4. the part of its path that tells it from the other inputs.
// Words such as dmesg and kern.log.2.gz are no part of a path here, so one machine's logs stay together.
// The name of a cluster's folder goes before that of its hosts, as in prod/gpu-17; see clusters.h.
// A file that holds no log gets a host only if it stands for a machine, as an empty gpu-07.log does beside gpu-08.log.
Machines assign_hosts(std::vector<SavedLog>& logs);

// The same for a file and for its rotated forms, such as kern.log and kern.log.2.gz.
std::string without_rotation(std::string_view file);

}  // namespace gpuwitness::scan
