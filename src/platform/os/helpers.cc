#include "platform/os/helpers.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::os {
namespace {

constexpr std::string_view kInside = "--inside-root";
constexpr std::string_view kCopy = "--copy-program-to";
constexpr std::string_view kPreload = "--with-library";

std::vector<std::string> helper(std::string_view flag, std::vector<std::string> words) {
  words.insert(words.begin(), {"/proc/self/exe", std::string(flag)});
  return words;
}

[[noreturn]] void enter(const char* root, char** argv) {
  if (::chroot(root) == 0 && ::chdir("/") == 0) ::execv(argv[0], argv);
  const std::string why = error_text(errno);
  write_all(STDERR_FILENO, fmt::format("cannot run {} inside {}: {}\n", sanitize(argv[0]), sanitize(root), why));
  ::_exit(127);
}

[[noreturn]] void preload(const char* library, char** argv) {
  ::setenv("LD_PRELOAD", library, 1);
  ::execv(argv[0], argv);
  const std::string why = error_text(errno);
  write_all(STDERR_FILENO, fmt::format("cannot run {} outside its own root: {}\n", sanitize(argv[0]), why));
  ::_exit(127);
}

[[noreturn]] void copy_program(const char* path) {
  std::error_code error;
  std::filesystem::copy_file("/proc/self/exe", path, std::filesystem::copy_options::overwrite_existing, error);
  if (error) write_all(STDERR_FILENO, fmt::format("cannot write {}: {}\n", sanitize(path), error.message()));
  ::_exit(error ? 1 : 0);
}

}  // namespace

void help_if_asked(int argc, char** argv) {
  if (argc == 3 && argv[1] == kCopy) copy_program(argv[2]);
  if (argc >= 4 && argv[1] == kInside) enter(argv[2], argv + 3);
  if (argc >= 4 && argv[1] == kPreload) preload(argv[2], argv + 3);
}

bool can_enter(const std::string& root) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  std::array<__user_cap_data_struct, 2> sets{};
  if (::syscall(SYS_capget, &header, sets.data()) != 0 || (sets[0].effective & 1U << CAP_SYS_CHROOT) == 0) return false;
  constexpr std::string_view kLoaders[] = {"lib64/ld-linux-x86-64.so.2", "lib/ld-linux-aarch64.so.1"};
  return std::ranges::any_of(kLoaders, [&](std::string_view loader) { return has_entry(join_path(root, loader)); });
}

std::vector<std::string> inside(const std::string& root, const std::vector<std::string>& argv) {
  std::vector<std::string> words = {root};
  words.insert(words.end(), argv.begin(), argv.end());
  return helper(kInside, std::move(words));
}

std::vector<std::string> with_library(const std::string& library, const std::string& program) {
  return helper(kPreload, {library, program});
}

}  // namespace gpuwitness::os
