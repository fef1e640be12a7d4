#pragma once

#include "gateway/prometheus.h"
#include "notify/card.h"

namespace gpuwitness::gateway {

// Adds what a reboot would hit: every GPU of the card's node with its pods, and each owner's share on that node.
// It uses the agents' series, and dcgm-exporter's where those name no pod.
void add_impact(Prometheus& prometheus, notify::Card& card);

}  // namespace gpuwitness::gateway
