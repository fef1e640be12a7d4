#include "os/root.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "core/text.h"
#include "os/files.h"

namespace gpuwitness::os {
namespace {

constexpr std::string_view kFlag = "--inside-root";

}  // namespace

bool can_enter(const std::string& root) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0 || (sets[0].effective & 1U << CAP_SYS_CHROOT) == 0) return false;
  constexpr std::string_view kLoaders[] = {"lib64/ld-linux-x86-64.so.2", "lib/ld-linux-aarch64.so.1"};
  return std::ranges::any_of(kLoaders, [&](std::string_view loader) { return has_entry(join_path(root, loader)); });
}

std::vector<std::string> inside(const std::string& root, const std::vector<std::string>& argv) {
  std::vector<std::string> all = {"/proc/self/exe", std::string(kFlag), root};
  all.insert(all.end(), argv.begin(), argv.end());
  return all;
}

void enter_if_asked(int argc, char** argv) {
  if (argc < 4 || argv[1] != kFlag) return;
  if (::chroot(argv[2]) == 0 && ::chdir("/") == 0) ::execv(argv[3], argv + 3);
  write_all(STDERR_FILENO,
            fmt::format("cannot run {} inside {}: {}\n", printable(argv[3]), printable(argv[2]), error_text(errno)));
  ::_exit(127);
}

}  // namespace gpuwitness::os
