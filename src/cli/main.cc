#include <malloc.h>
#include <nss.h>

#include <csignal>

#include "cli/command.h"
#include "cli/terminal.h"
#include "platform/os/helpers.h"
#include "sources/host/mount_helper.h"

int main(int argc, char** argv) {
  using namespace gpuwitness::cli;
  gpuwitness::os::help_if_asked(argc, argv);
  gpuwitness::host::run_mount_helper_if_asked(argc, argv);
  // A static program must not load the node's name service modules, which belong to another glibc.
  __nss_configure_lookup("hosts", "files dns");
  // The threads mostly sleep, and a heap for each would keep its own unused memory.
  ::mallopt(M_ARENA_MAX, 2);
  // A reader that went away, or a file size limit, is an error to report and not a reason to die.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  // An inherited "ignore" would make the exit status of children vanish.
  std::signal(SIGCHLD, SIG_DFL);
  const int status = dispatch(all_commands(), {argv + 1, argv + argc});
  return output_failed() && status == 0 ? kExitCannotTell : status;
}
