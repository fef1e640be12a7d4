#include "sources/kernel_log/live/source.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::kernel_log {

std::unique_ptr<Source> make_source(const std::string& name, const LogPosition& from) {
  if (name == "none") return nullptr;
  if (name == "journal") return make_journal_source(from);
  struct stat status{};
  const bool exists = ::stat(name.c_str(), &status) == 0;
  if (exists ? S_ISCHR(status.st_mode) : name == "/dev/kmsg") return make_kmsg_source(name, from);
  if (exists && S_ISFIFO(status.st_mode)) return make_pipe_source(name);
  return make_file_source(name, from);
}

LogPosition kernel_position(const std::string& source, const LogPosition& stored) {
  LogPosition position{.source = source, .boot = os::boot_id("/")};
  if (position.boot.empty() || stored.boot != position.boot) return position;
  if (stored.source == source) return stored;
  position.kernel_time_us = stored.kernel_time_us;
  return position;
}

Result<> check_lines_understood(const Parser& parser, const std::string& path) {
  if (parser.unreadable_line().empty()) return {};
  return fail(
      "cannot tell the kernel's messages in {} from text that they quote, as its lines have a shape that no "
      "kernel log has. Follow /dev/kmsg, the journal or a plain kern.log instead. The line is: {}",
      sanitize(path), parser.unreadable_line());
}

Moment moment_of(uint64_t uptime_us, Moment now) {
  return now + std::min(Duration(uptime_us / 1000) - now.uptime, 0ms);
}

}  // namespace gpuwitness::kernel_log
