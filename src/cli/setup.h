// From checked arguments to what the other rooms take.
#pragma once

#include "alerting/outbox.h"
#include "cli/arguments.h"
#include "health/engine.h"
#include "outputs/slurm/drain.h"
#include "sources/gpu/options.h"
#include "sources/gpu/recording.h"

namespace gpuwitness::cli {

// The options of every command that observes, followed by `more`.
OptionList observing_options(std::initializer_list<const Option*> more);

std::string state_dir(const Arguments& arguments);
Result<catalog::Policy> load_policy(const Arguments& arguments);
Result<gpu::Options> hardware_options(const Arguments& arguments);
Result<health::Settings> health_settings(const Arguments& arguments);

Result<alerting::Options> notify_options(const Arguments& arguments, const std::string& usual_node_url);
Result<slurm::Options> slurm_options(const Arguments& arguments);
// Empty without --token-file.
Result<std::string> load_token(const Arguments& arguments);

// Both say so on standard error if the recording's last line is cut off.
Result<> read_frames(const std::string& path, const gpu::FrameSink& sink);
Result<Frame> last_frame(const std::string& path);

constexpr std::string_view kSystemStateDir = "/var/lib/gpuwitness";

}  // namespace gpuwitness::cli
