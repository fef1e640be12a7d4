#include "outputs/node_conditions/reboot_file.h"

#include "platform/os/files.h"

namespace gpuwitness::node_conditions {
namespace {

constexpr std::string_view kContent = "gpuwitness remediate asks for a reboot";

}  // namespace

Result<> keep_reboot_file(const std::string& path, bool wanted) {
  if (wanted) return os::exists(path) ? Result<>() : os::replace_file(path, fmt::format("{}\n", kContent));
  if (os::read_value(path) == kContent && ::unlink(path.c_str()) != 0) return os::system_failure("remove", path);
  return {};
}

}  // namespace gpuwitness::node_conditions
