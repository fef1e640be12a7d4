#include "sources/host/host_watch.h"

#include "platform/os/clock.h"
#include "sources/gpu/schedule.h"
#include "sources/host/readers.h"

namespace gpuwitness::host {
namespace {

constexpr int kIntervalsPerObservation = 4;
// Between two observations, however often one is requested.
constexpr Duration kMinGap = 5s;

bool is_driven_switch(const BusDevice& device) { return device.is_switch && device.driver.starts_with("nvidia"); }

}  // namespace

HostObserver::HostObserver(gpu::Options options, int cancel_fd)
    : options_(std::move(options)),
      bus_(options_.host_root),
      mounts_(options_, cancel_fd),
      processes_(options_.host_root) {}

HostSnapshot HostObserver::observe(bool thorough, const std::vector<int>& gpu_pids) {
  const std::string& root = options_.host_root;
  const auto checks = [&](Check check) { return options_.host.checks(check); };
  if (!machine_) machine_ = read_machine(root);
  HostSnapshot host{.started = os::now().uptime, .machine = *machine_};
  read_pressure(root, host);
  const auto bus = bus_.read(gpu::BusReader::Depth::kWithoutDevice).value_or(std::vector<BusDevice>());
  if (checks(Check::kPcie)) host.pcie = read_pcie_errors(root, bus);
  if (checks(Check::kInfiniband) || checks(Check::kPeermem)) host.ports = read_ports(root);
  host.parts = read_parts(options_, !host.ports.empty());
  if (checks(Check::kFabricManager) && std::ranges::any_of(bus, is_driven_switch))
    host.fabric_manager_runs = processes_.fabric_manager_runs();
  host.fabric_mode = read_fabric_mode(options_);
  if (checks(Check::kStuckProcesses)) host.stuck = processes_.stuck(thorough, gpu_pids);
  if (checks(Check::kDisks) || checks(Check::kMounts)) host.mounts = mounts_.read();
  return host;
}

HostWatch::HostWatch(gpu::Options options, std::function<std::vector<int>()> gpu_pids,
                     std::function<void(HostSnapshot)> sink)
    : options_(std::move(options)), gpu_pids_(std::move(gpu_pids)), sink_(std::move(sink)) {
  worker_.start([this] { run(); });
}

void HostWatch::run() {
  HostObserver observer(options_, worker_.stop_fd());
  // Both are uptimes.
  Duration next_regular{};
  Duration earliest{};
  while (true) {
    const gpu::WakeReason reason = gpu::wait_for_next_observation(worker_, next_regular, earliest);
    if (reason == gpu::WakeReason::kStop) return;
    const bool is_extra = os::now().uptime < next_regular;
    HostSnapshot host = observer.observe(reason == gpu::WakeReason::kRequested, gpu_pids_());
    if (worker_.should_stop()) return;  // it was cut short, which says nothing about the mounts
    host.extra = is_extra;
    if (!is_extra) next_regular = os::now().uptime + kIntervalsPerObservation * options_.interval;
    sink_(std::move(host));
    earliest = os::now().uptime + std::min(options_.interval, kMinGap);
  }
}

}  // namespace gpuwitness::host
