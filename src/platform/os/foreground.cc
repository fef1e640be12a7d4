#include "platform/os/foreground.h"

#include <sys/signalfd.h>

#include <csignal>

#include "platform/os/child.h"
#include "platform/os/event.h"

namespace gpuwitness::os {

Result<int> run_in_foreground(const std::vector<std::string>& argv, bool output_to_stderr, const Fd& terminated) {
  auto child =
      Child::start(argv, output_to_stderr ? Child::Streams::kInheritedOutputToStderr : Child::Streams::kInherited);
  if (!child) return propagate(child);
  while (true) {
    if (const auto status = child->status()) return *status;
    wait_for_input({child->ended.get(), terminated.get()}, child->ended ? 1min : 50ms);
    signalfd_siginfo caught{};
    // The terminal sends Ctrl-C to the child by itself.
    if (::read(terminated.get(), &caught, sizeof caught) > 0 && caught.ssi_code != SI_KERNEL) {
      child->signal(static_cast<int>(caught.ssi_signo));
    }
  }
}

}  // namespace gpuwitness::os
