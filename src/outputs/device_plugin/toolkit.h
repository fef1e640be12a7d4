// NVIDIA's container toolkit on this node, as the GPU Operator or a package has installed it. All of this looks at
// files anew, as the Operator's pods come and go.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "outputs/device_plugin/options.h"

namespace gpuwitness::device_plugin {

// The kind of the specification that nvidia-ctk makes for this plugin. With a kind of its own, it never collides with
// one that the toolkit's service or another plugin has made.
constexpr std::string_view kOwnCdiKind = "gpuwitness.device-plugin/gpu";

// Whether the GPU Operator's toolkit is in its folder.
bool is_toolkit_installed(const Options& options);
// Why no pod can use a GPU yet; empty if the GPU Operator has validated its toolkit, or does not run this node.
std::string why_toolkit_is_not_ready(const Options& options, Duration uptime);
// It changes whenever the GPU Operator validates the toolkit anew, as after a driver upgrade.
std::string toolkit_validation(const Options& options);

// The strategies that the node's container runtime honours.
std::set<ListStrategy> honoured_strategies(const Options& options);

// Whether the Operator's runtime looks for each GPU in NVIDIA_VISIBLE_DEVICES where it cannot find it.
bool ignores_variable(const Options& options);

// The command that writes the specification of kOwnCdiKind; none if the node has no nvidia-ctk. `devices` are
// nvidia-smi's indexes, such as "3" or "3:1"; empty means all.
std::optional<std::vector<std::string>> generate_command(const Options& options,
                                                         const std::vector<std::string>& devices);

}  // namespace gpuwitness::device_plugin
