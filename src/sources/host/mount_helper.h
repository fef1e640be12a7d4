// The child process that asks file systems for their size, because statvfs() on a dead mount may never return. The
// child is this same program, so that an image needs no other.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuwitness::host {

struct MountAnswer {
  int error = 0;  // the errno of statvfs()
  double total_bytes = 0;
  double available_bytes = 0;
  double inodes = 0;
  double free_inodes = 0;
};

// The command line of the child. It asks each path in turn, and prints each answer at once.
std::vector<std::string> ask_mounts(const std::vector<std::string>& paths);
// The answers in the child's output, in the order of the paths. There are fewer if it hung.
std::vector<MountAnswer> read_mount_answers(std::string_view output);

// Call it at the start of main. For a command line from ask_mounts(), it does the work and does not return.
void run_mount_helper_if_asked(int argc, char** argv);

}  // namespace gpuwitness::host
