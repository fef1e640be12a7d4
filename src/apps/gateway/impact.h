#pragma once

#include "alerting/notification.h"
#include "apps/gateway/prometheus.h"

namespace gpuwitness::gateway {

// Adds what a reboot would hit: every GPU of the notification's node with its pods, and each owner's share on that
// node. It uses the agents' series, and dcgm-exporter's where those name no pod.
void add_impact(Prometheus& prometheus, alerting::Notification& notification);

}  // namespace gpuwitness::gateway
