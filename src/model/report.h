#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/device.h"
#include "model/event.h"
#include "model/host.h"
#include "model/incident.h"
#include "model/reading.h"
#include "model/slurm_drain.h"
#include "model/snapshot.h"

namespace gpuwitness {

struct GpuReport {
  std::optional<int> index;             // its number in every output, which it keeps when another GPU disappears
  std::optional<int> nvidia_smi_index;  // the driver's number for it now, which can differ
  Pci pci;
  std::string uuid;
  std::string model;
  std::string serial;
  Health health = Health::kUnknown;
  bool in_service = true;
  std::string kept_out_by;                 // the id of an incident that keeps it out of service
  Action required_action = Action::kNone;  // to return it to service
  bool awaits_inspection = false;  // an open incident asks for a person to look at the device, in service or not
  std::optional<Hold> hold;
  std::optional<Time> untested_since;  // it was repaired then, and has not been seen under load yet
  bool awaits_test = false;            // for that reason it is out of service
  std::string repaired_incident;       // the id of the incident whose repair that was
  bool passed_through = false;
  // Whether it may be offered at all, and how much of it: it has answered before, and under
  // qualified_profile_only the profile covers it.
  bool admitted = false;
  std::optional<int> admitted_memory_mib;
  Layout layout;
  std::vector<Workload> workloads;
  std::optional<double> leftover_memory_mib;  // in use, although no workload holds the GPU
  std::vector<Process> processes;
  Readings readings;
};

// One of the agent's senses, or a connection to a scheduler. Those that the operator turned off are not listed.
struct SourceReport {
  std::string name;
  bool up = false;
  std::string problem;
};
constexpr std::string_view kDevicePluginSource = "device_plugin";

struct CheckReport {
  enum class State : uint8_t { kPassing, kFailing, kWaiting, kUnsupported, kOff };

  Check check = Check::kCpu;
  State state = State::kUnsupported;
};
constexpr auto names_of(CheckReport::State) { return name_list("passing", "failing", "waiting", "unsupported", "off"); }

// How one channel's cards are faring, since the program started.
struct ChannelStatus {
  std::string name;
  uint64_t waiting = 0;
  uint64_t delivered = 0;
  uint64_t failures = 0;
  uint64_t dropped = 0;
  std::string problem;  // of the latest attempt
};

// The answer. Every output is a view of it and decides nothing.
struct Report {
  std::string node;
  Time at{};
  Health health = Health::kUnknown;
  Health node_health = Health::kUnknown;  // from the incidents that are no GPU's
  bool log_read = false;                  // the kernel log has been read to its end, or is turned off
  // The log and every GPU have been read, and no unhealthy incident leaves a doubt: a remedy that no incident
  // asks for is not needed.
  bool certain = false;
  Action required_action = Action::kNone;  // the heaviest that any GPU needs to return to service
  // A reboot would help: GPUs are out of service for a fault that has not outlived one, and none of them waits for an
  // inspection.
  bool reboot_required = false;
  Admission admission = Admission::kObserved;
  bool replay = false;
  bool no_gpus = false;   // a Kubernetes node that has never had an NVIDIA GPU. It has no incidents
  bool redacted = false;  // for a reader that may not see kernel lines, processes and mounts
  // The ledger is new, and has yet to be told of InheritedFaults. Until then nobody may call a node condition over.
  bool awaits_inherited_faults = false;
  std::string boot;
  std::optional<Time> paused_until;  // set once observation has in fact stopped
  std::vector<GpuReport> gpus;
  std::vector<GpuDevice> devices;  // every one that has answered here; shown with the history
  std::vector<Pci> retired;        // addresses given up within the last day
  std::vector<Incident> incidents;
  std::vector<Hold> ended_holds;  // the latest, oldest first
  SlurmDrain slurm_drain;
  std::vector<SourceReport> sources;
  std::vector<CheckReport> checks;
  std::shared_ptr<const HostSnapshot> host;  // the latest, if any
  std::vector<ChannelStatus> channels;       // added by the route, as health knows nothing of them
  uint64_t records_lost = 0;
  std::map<EventKey, uint64_t> event_counts;
};

// What is past, oldest first.
struct History {
  std::vector<Incident> incidents;
  std::vector<EventRecord> events;
  std::vector<Change> changes;
  bool replay = false;
  std::vector<GpuDevice> devices;
};

template <class T>
void keep_last(std::vector<T>& items, size_t count) {
  if (items.size() > count) items.erase(items.begin(), items.end() - static_cast<std::ptrdiff_t>(count));
}

// What an operator's command has opened, changed or closed.
struct CommandReply {
  std::vector<Incident> incidents;
  std::vector<Hold> holds;
  std::vector<std::string> warnings;
};

// Of the incidents that keep a GPU out of service, the first with the heaviest remedy. Null if there is none.
const Incident* worst_out_of_service(const Report& report);

// For a node with no fault that keeps a GPU out of service: a GPU that is held, or else one that waits for a load test.
// Null if there is none.
const GpuReport* first_set_aside(const Report& report);
// "held by alice: smells burnt", "waits for a load test", or "not yet seen under load"; empty if none applies.
std::string standing_of(const GpuReport& gpu);

// The GPU that `selector` names by index, UUID or address. The error lists the GPUs that there are.
Result<const GpuReport*> find_gpu(const Report& report, std::string_view selector);

// "GPU 7 (0000:e1:00.0)", or "GPU 0000:e1:00.0" without an index.
std::string gpu_name(std::optional<int> index, const Pci& pci);
// "nvidia-smi now calls GPU 4 (0000:81:00.0) GPU 3. ..."; empty where the numbers agree.
std::string renumbering_note(std::optional<int> index, std::optional<int> nvidia_smi_index, const Pci& pci);
// What an incident or finding is about: a GPU, a switch, another device or the node.
std::string subject_name(Kind kind, std::optional<int> index, const std::optional<Pci>& pci);
// "Xid 119 on GPU 7 (0000:e1:00.0)".
std::string title_on_subject(const Incident& incident);

}  // namespace gpuwitness
