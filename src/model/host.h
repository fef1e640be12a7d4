// What is read of the node beside its GPUs. An absent part could not be read, or does not apply here.
// Plain values: nothing here blocks, and any thread may use its own copy.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/enums.h"
#include "model/pci.h"

namespace gpuwitness {

// A device's PCIe error counters since the boot.
struct PcieErrors {
  Pci device;
  std::vector<Pci> hits;  // the GPUs and switches that its errors affect: those below it, or itself
  double corrected = 0;
  double uncorrected = 0;
};

// An InfiniBand or RoCE port.
struct Port {
  std::string device;  // "mlx5_0"; another adapter can get this name after a reboot
  int number = 0;
  std::optional<Pci> pci;
  std::string link_layer;
  std::string state;  // "ACTIVE", "DOWN" ...
  std::string physical_state;
  std::optional<double> rate_gbps;
  std::optional<double> times_downed;
  std::optional<double> errors;  // of the link itself, and not of congestion
  bool errors_stopped = false;   // a counter has saturated, so `errors` may not rise any more

  // The rest is read only while it is up.
  std::string board;  // the same for adapters of one model
  std::optional<double> pcie_width;
  std::optional<double> possible_pcie_width;  // of the card and its slot together
  std::optional<std::vector<int>> gids;       // of a RoCE port: the indexes of its routable RoCE v2 addresses
  std::optional<double> efa_errors;

  bool up() const { return state == "ACTIVE"; }
};

// A local disk or a network file system.
struct Mount {
  enum class ProbeStatus : uint8_t { kUnknown, kAnswered, kHung, kFailed };

  std::string path;  // the shortest at which it is mounted
  std::string key;   // identifies it: its path, or its source if it is a pod's volume, whose path changes
  std::string source;
  std::string type;
  bool remote = false;     // a network or FUSE file system
  bool read_only = false;  // the file system itself, and not one view of it
  ProbeStatus probe_status = ProbeStatus::kUnknown;
  std::string problem;
  double total_bytes = 0;
  double available_bytes = 0;
  double inodes = 0;
  double free_inodes = 0;
};

// A kernel module, library or socket.
struct Part {
  Check check = Check::kModules;
  std::string name;
  std::optional<bool> present;  // absent if that cannot be told
  bool required = false;        // otherwise it is expected only once it has been seen
};

// A process that has not moved inside the NVIDIA driver.
struct StuckProcess {
  int pid = 0;
  std::string name;
  std::string where;  // the driver's function in which it waits
};

// How much of a resource: `part` out of `whole`.
struct Share {
  double part = 0;
  double whole = 0;
};

// What does not change within a boot. Empty: not known.
struct Machine {
  std::string kernel;
  std::string os;
  std::string architecture;
  std::string product_uuid;
  std::string machine_id;
  std::string boot_id;
  std::string cpu_model;
  std::string cpu_vendor;
  std::optional<int> cpus;
  std::optional<double> memory_bytes;
  std::optional<Time> booted;
};

// How Fabric Manager is configured to set up the GPUs.
enum class FabricMode : uint8_t {
  kWholeBoard,  // all of them, when it starts
  kPartitions,  // only those of a partition, when a scheduler or hypervisor activates it
};

struct HostSnapshot {
  Duration started{};  // an uptime
  bool extra = false;  // as in Snapshot
  Machine machine;
  std::vector<PcieErrors> pcie;
  std::vector<Port> ports;
  std::optional<std::vector<Mount>> mounts;
  std::vector<Part> parts;
  std::optional<bool> fabric_manager_runs;  // only where the node's own driver has NVSwitches
  FabricMode fabric_mode = FabricMode::kWholeBoard;
  std::optional<std::vector<StuckProcess>> stuck;
  std::optional<Share> load;       // over 15 minutes, of the CPUs
  std::optional<Share> available;  // of the memory
  std::optional<Share> open_files;
};

}  // namespace gpuwitness
