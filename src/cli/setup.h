// Turns a command's arguments into the options of the other modules. These block while they read the files that the
// arguments name. An error is always a mistake in the call.
#pragma once

#include "alerting/outbox.h"
#include "apps/tools/node_setup.h"
#include "cli/arguments.h"
#include "health/engine.h"
#include "outputs/slurm/drain.h"
#include "sources/gpu/options.h"

namespace gpuwitness::cli {

// `more`, followed by the options of every command that observes.
OptionList observing_options(std::initializer_list<const Option*> more);

std::string state_dir(const Arguments& arguments);
// --by, or else the user.
std::string operator_name(const Arguments& arguments);
Result<catalog::Policy> load_policy(const Arguments& arguments);
Result<gpu::Options> hardware_options(const Arguments& arguments);
Result<health::Settings> health_settings(const Arguments& arguments);
// The two above, and the kernel log's source.
Result<tools::NodeSetup> node_setup(const Arguments& arguments);

Result<alerting::Options> notify_options(const Arguments& arguments, const std::string& default_node_url);
Result<slurm::Options> slurm_options(const Arguments& arguments);
// Empty without --token-file.
Result<std::string> load_token(const Arguments& arguments);

constexpr std::string_view kSystemStateDir = "/var/lib/gpuwitness";

}  // namespace gpuwitness::cli
