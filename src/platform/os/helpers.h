// Jobs that need a process of their own. Each is this very program, as an image need hold no other.
#pragma once

#include <string>
#include <vector>

namespace gpuwitness::os {

// Call it first in main. For a command line that was made here, it does not return.
void help_if_asked(int argc, char** argv);

// Whether `root` holds a whole system, and this process may enter it.
bool can_enter(const std::string& root);
// The command line that runs `argv` inside `root`, with that root's own loader and libraries.
std::vector<std::string> inside(const std::string& root, const std::vector<std::string>& argv);
// The command line that runs `program` with `library` loaded first. Arguments may follow.
std::vector<std::string> with_library(const std::string& library, const std::string& program);

struct MountAnswer {
  int error = 0;
  double total_bytes = 0;
  double available_bytes = 0;
  double inodes = 0;
  double free_inodes = 0;
};

// The command line that asks each file system for its size, in turn, and prints each answer at once.
std::vector<std::string> ask_mounts(const std::vector<std::string>& paths);
std::vector<MountAnswer> read_mount_answers(std::string_view output);

}  // namespace gpuwitness::os
