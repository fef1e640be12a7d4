// Runs a program inside another root, or with a preloaded library. Both need a step between fork and exec. This
// program runs itself to take that step, so that its container image needs no other program. Thread-safe.
#pragma once

#include <string>
#include <vector>

namespace gpuwitness::os {

// Call it first in main. If the command line came from inside() or with_library(), it runs the wanted program and does
// not return. With --copy-program-to PATH it copies this program, for a pod that runs it in a load test's own image.
void help_if_asked(int argc, char** argv);

// Whether `root` holds a whole system, and this process may enter it.
bool can_enter(const std::string& root);
// The command line that runs `argv` inside `root`, with that root's own loader and libraries.
std::vector<std::string> inside(const std::string& root, const std::vector<std::string>& argv);
// The command line that runs `program` with `library` loaded first. Arguments may follow.
std::vector<std::string> with_library(const std::string& library, const std::string& program);

}  // namespace gpuwitness::os
