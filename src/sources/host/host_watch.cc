#include "sources/host/host_watch.h"

#include "platform/os/clock.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

constexpr int kIntervals = 4;
// However often it is asked.
constexpr Duration kMinGap = 5s;

}  // namespace

HostObserver::HostObserver(gpu::Options options, int cancel_fd)
    : options_(std::move(options)),
      bus_(options_.host_root),
      mounts_(options_, cancel_fd),
      processes_(options_.host_root) {}

HostSnapshot HostObserver::observe(bool thorough, const std::vector<int>& on_gpus) {
  const std::string& root = options_.host_root;
  const auto checks = [&](Check check) { return options_.host.checks(check); };
  if (!machine_) machine_ = read_machine(root);
  HostSnapshot host{.started = os::now().uptime, .machine = *machine_};
  read_pressure(root, host);
  const auto bus = bus_.read(gpu::BusReader::Depth::kWithoutDevice).value_or(std::vector<BusDevice>());
  if (checks(Check::kPcie)) host.pcie = read_pcie_errors(root, bus);
  if (checks(Check::kInfiniband) || checks(Check::kPeermem)) host.ports = read_ports(root);
  host.parts = read_parts(options_, !host.ports.empty());
  const auto is_driven_switch = [](const BusDevice& one) { return one.is_switch && one.driver.starts_with("nvidia"); };
  if (checks(Check::kFabricManager) && std::ranges::any_of(bus, is_driven_switch))
    host.fabric_manager_runs = processes_.fabric_manager_runs();
  if (checks(Check::kStuckProcesses)) host.stuck = processes_.stuck(thorough, on_gpus);
  if (checks(Check::kDisks) || checks(Check::kMounts)) host.mounts = mounts_.read();
  return host;
}

HostWatch::HostWatch(const gpu::Options& options, std::function<std::vector<int>()> on_gpus,
                     std::function<void(HostSnapshot)> sink)
    : observer_(options, stop_.fd()),
      thread_([this, on_gpus = std::move(on_gpus), sink = std::move(sink), interval = options.interval] {
        Duration next_regular{};
        while (!stop_.is_set()) {
          const Duration start = os::now().uptime;
          HostSnapshot host = observer_.observe(asked_.consume(), on_gpus());
          host.extra = start < next_regular;
          if (!host.extra) next_regular = os::now().uptime + kIntervals * interval;
          if (stop_.is_set()) return;  // it was cut short, which says nothing about the mounts
          sink(std::move(host));
          os::wait_for_input({stop_.fd()}, std::min(interval, kMinGap));
          os::wait_for_input({stop_.fd(), asked_.fd()}, next_regular - os::now().uptime);
        }
      }) {}

}  // namespace gpuwitness::host
