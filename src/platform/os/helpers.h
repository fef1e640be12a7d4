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

}  // namespace gpuwitness::os
