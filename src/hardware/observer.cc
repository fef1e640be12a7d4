#include "hardware/observer.h"

#include "os/clock.h"
#include "os/files.h"

namespace gpuwitness::hardware {

Observer::Observer(Options options, int cancel_fd)
    : options_(std::move(options)), subprocess_(cancel_fd), bus_(options_.host_root), query_(options_, subprocess_) {}

Snapshot Observer::observe() {
  Snapshot snapshot{.started = os::now().uptime, .boot = os::boot_id(options_.host_root), .bus = bus_.read()};
  if (options_.probe) {
    const auto smi = SmiCommand::locate(options_.nvidia_smi, options_.driver_root, options_.host_root);
    if (smi) {
      query_.ask(*smi, snapshot);
    } else {
      snapshot.problem = smi.error().message;
    }
  }
  snapshot.at = os::now().wall;
  return snapshot;
}

}  // namespace gpuwitness::hardware
