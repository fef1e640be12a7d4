#include "cli/profiling.h"

#include "apps/tools/profile.h"
#include "base/text.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/os/files.h"

namespace gpuwitness::cli {

OptionList profiling_options() {
  return observing_options({&opt::kOutput, &opt::kGpu, &opt::kDeviceName, &opt::kDriverVersion,
                            &opt::kComputeCapability, &opt::kMemoryMib, &opt::kGpuCount, &opt::kJson});
}

OrExit<tools::ProfileFile> make_profile(const Arguments& arguments, const gpu::Options& options) {
  const Profile given{.device_name = sanitize(arguments.text(opt::kDeviceName)),
                      .driver_version = sanitize(arguments.text(opt::kDriverVersion)),
                      .compute_capability = sanitize(arguments.text(opt::kComputeCapability)),
                      .memory_mib = arguments.number(opt::kMemoryMib),
                      .gpu_count = arguments.number(opt::kGpuCount)};
  if (given.memory_mib == 0 || given.gpu_count == 0)
    return tl::unexpected(report_error({"--memory-mib and --gpu-count take a number above zero"}, kExitWrongCall));
  return tools::make_profile(given, arguments.text(opt::kGpu), options).map_error([](const Error& error) {
    return report_error(error, error.code == ErrorCode::kUnavailable ? kExitCannotTell : kExitWrongCall);
  });
}

std::optional<std::string> profile_path(const Arguments& arguments) {
  std::string path = arguments.text(opt::kOutput);
  if (path.empty() || path == "-") return std::nullopt;
  return path;
}

Result<> write_profile(const Arguments& arguments, const tools::ProfileFile& profile) {
  const std::string text = to_json_text(profile, JsonStyle::kIndented) + "\n";
  const std::optional<std::string> path = profile_path(arguments);
  if (!path) {
    print(text);
    return {};
  }
  auto written = os::replace_file(*path, text);
  if (!written) print(text);  // so that a long measurement is not lost to a full disk
  return written;
}

}  // namespace gpuwitness::cli
