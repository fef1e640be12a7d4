#pragma once

#include <string>

#include "outputs/common/view.h"
#include "platform/net/exposition.h"

namespace gpuwitness::http {

std::string render_metrics(const outputs::View& view);
net::Exposition::Families metric_families();
// The outbox's series, which the gateway has too.
void write_channels(net::Exposition& out, const std::vector<ChannelStatus>& channels);

}  // namespace gpuwitness::http
