// The decision of `status --caller kured`. A pure function.
#pragma once

#include "model/report.h"

namespace gpuwitness::tools {

// Whether kured should reboot the node. This is `report.reboot_required`, except for the report of an agent of release
// 0.1.0, which lacks the key. The same rule is then applied here, with `booted`, the time of this machine's boot.
bool needs_reboot(const Report& report, Time booted);

}  // namespace gpuwitness::tools
