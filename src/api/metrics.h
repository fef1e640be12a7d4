#pragma once

#include <string>

#include "api/exposition.h"
#include "api/view.h"

namespace gpuwitness::api {

std::string render_metrics(const View& view);
Exposition::Families metric_families();
// The outbox's series, which the gateway has too.
void write_channels(Exposition& out, const std::vector<ChannelStatus>& channels);

}  // namespace gpuwitness::api
