#include "sources/host/mount_helper.h"

#include <sys/statvfs.h>

#include <cerrno>
#include <span>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::host {
namespace {

constexpr std::string_view kMountHelperFlag = "--ask-mounts";

}  // namespace

std::vector<std::string> ask_mounts(const std::vector<std::string>& paths) {
  std::vector<std::string> argv = {"/proc/self/exe", std::string(kMountHelperFlag)};
  argv.insert(argv.end(), paths.begin(), paths.end());
  return argv;
}

std::vector<MountAnswer> read_mount_answers(std::string_view output) {
  std::vector<MountAnswer> answers;
  for (const std::string_view line : split(output, "\n")) {
    const auto words = split(line, " ");
    if (words.size() != 5) break;
    const auto number = [&](size_t i) { return static_cast<double>(parse_integer<uint64_t>(words[i]).value_or(0)); };
    answers.push_back({static_cast<int>(number(0)), number(1), number(2), number(3), number(4)});
  }
  return answers;
}

void run_mount_helper_if_asked(int argc, char** argv) {
  if (argc < 3 || argv[1] != kMountHelperFlag) return;
  for (const char* path : std::span(argv + 2, argv + argc)) {
    struct statvfs size{};
    const int error = ::statvfs(path, &size) == 0 ? 0 : errno;
    os::write_all(STDOUT_FILENO, fmt::format("{} {} {} {} {}\n", error, size.f_blocks * size.f_frsize,
                                             size.f_bavail * size.f_frsize, size.f_files, size.f_favail));
  }
  ::_exit(0);
}

}  // namespace gpuwitness::host
