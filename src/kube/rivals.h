// The kubelet takes a second plugin for the same GPUs without a word, and then hands them out twice or not at all.
#pragma once

#include <functional>

#include "core/result.h"
#include "kube/offer.h"

namespace gpuwitness::kube {

// The socket of a running plugin or DRA driver that is known by its name to offer NVIDIA GPUs; empty if there is none.
// It only connects: a stream of ours could take a fault that was meant for the kubelet.
std::string named_rival(const std::string& kubelet_dir, const std::function<bool(std::string_view)>& is_ours);

// A resource under which the kubelet already offers one of these GPUs, or one of these names; empty if there is none.
// Ask only while we are not registered. If the kubelet is there and does not say, the `last` answer stands while
// the same plugins run; without that, it fails.
Result<std::string> offered_already(const std::string& kubelet_dir, const Offer& offer, const std::string& last,
                                    const std::function<bool(std::string_view)>& is_ours);

}  // namespace gpuwitness::kube
