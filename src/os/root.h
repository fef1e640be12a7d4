// Running a program of another root folder, with that root's own loader and libraries.
#pragma once

#include <string>
#include <vector>

namespace gpuwitness::os {

// Whether `root` holds a whole system, and this process may enter it.
bool can_enter(const std::string& root);

// The command line that runs `argv` inside `root`. It starts this very program, as an image need not hold chroot(1).
std::vector<std::string> inside(const std::string& root, const std::vector<std::string>& argv);

// Call it first in main. For a command line from inside() it does not return.
void enter_if_asked(int argc, char** argv);

}  // namespace gpuwitness::os
