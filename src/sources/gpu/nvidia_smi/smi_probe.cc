#include "sources/gpu/nvidia_smi/smi_probe.h"

#include "platform/os/log.h"

namespace gpuwitness::gpu {

SmiProbe::SmiProbe(const Options& options, int cancel_fd)
    : options_(options),
      subprocess_(cancel_fd),
      main_query_(options, subprocess_),
      slow_readings_(options, subprocess_, main_query_),
      layout_reader_(options, subprocess_) {}

void SmiProbe::observe(bool thorough, Snapshot& snapshot) {
  const auto smi = SmiCommand::locate(options_.nvidia_smi, options_.driver_root, options_.host_root);
  if (!smi) {
    os::log_debug("not asking the driver: {}", smi.error().message);
    snapshot.set_problem(smi.error());
    device_root_.reset();
    main_query_.expect_cold_start();
    return;
  }
  device_root_ = smi->root();
  main_query_.run(*smi, snapshot);
  slow_readings_.add(*smi, thorough, snapshot);
  layout_reader_.add(*smi, timeout(), thorough, snapshot);
}

}  // namespace gpuwitness::gpu
