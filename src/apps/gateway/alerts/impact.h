#pragma once

#include "alerting/notification.h"
#include "apps/gateway/alerts/evidence.h"

namespace gpuwitness::gateway {

// Adds what a reboot would hit: every GPU of the notification's node with its pods, and each owner's share on that
// node. It uses the agent's series, and dcgm-exporter's where those name no pod. Pure.
void add_impact(const Examination& found, const SortedFacts& facts, alerting::Notification& notification);

// Adds the node's GPUs that are held, or wait for a load test.
void add_gpus_set_aside(const Examination& found, alerting::Notification& notification);

}  // namespace gpuwitness::gateway
