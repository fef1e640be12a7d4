// The views of `gpuwitness fleet`, as text for a terminal.
#pragma once

#include "apps/gateway/fleet/losses.h"
#include "apps/gateway/fleet/ranking.h"
#include "apps/gateway/fleet/timeline.h"

namespace gpuwitness::cli {

// Unless it `lists_all`, the nodes that need no attention are only counted.
std::string fleet_text(const gateway::Fleet& fleet, bool lists_all);
std::string losses_text(const gateway::Losses& losses);
std::string ranking_text(const gateway::Ranking& ranking);
std::string timeline_text(const gateway::Timeline& timeline);

}  // namespace gpuwitness::cli
