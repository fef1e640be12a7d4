// The agent's /metrics, in Prometheus's text format. These functions are pure, so any thread may call them.
#pragma once

#include <string>

#include "outputs/common/view.h"
#include "platform/net/exposition.h"

namespace gpuwitness::http {

std::string render_metrics(const outputs::View& view);
// The name, type and help of every series, for the reference.
net::Exposition::Families metric_families();
// The outbox's series, which the gateway has too.
void write_channels(net::Exposition& out, const std::vector<ChannelStatus>& channels);

}  // namespace gpuwitness::http
