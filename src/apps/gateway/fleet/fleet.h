// The whole fleet as Prometheus has it. It shows the agents' verdicts, and adds who is silent and what dcgm-exporter
// shows of nodes without an agent.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "apps/gateway/prometheus/client.h"
#include "base/time.h"
#include "catalog/wording.h"

namespace gpuwitness::gateway {

struct FleetIncident {
  std::string pci;
  std::optional<int> index;
  std::string kind;
  std::optional<int> code;
  std::string action;
  Health severity = Health::kDegraded;
  bool drill = false;
  std::optional<Time> opened;
  std::string reason;                       // empty if its agent publishes none
  catalog::Wording wording;                 // empty for a kind that only a later release knows
  std::shared_ptr<const Incident> details;  // what the wording is made from
  std::optional<OperatorNote> ack;

  std::string title() const;  // "Xid 119", "DRILL Xid 119"
};

struct FleetGpu {
  std::string pci;
  std::optional<int> index;
  std::string uuid;
  std::string model;
  std::string driver;
  Health health = Health::kUnknown;
  std::optional<bool> in_service;
  std::optional<OperatorNote> hold;
  bool awaits_test = false;
};

// dcgm-exporter cannot show that a GPU is healthy, so without a fault such a node is unknown.
enum class SeenThrough : uint8_t { kAgent, kDcgm };
constexpr auto names_of(SeenThrough) { return name_list("agent", "dcgm"); }

struct FleetNode {
  std::string node;
  Health health = Health::kUnknown;  // the worst of the node and its GPUs; never healthy while silent
  bool silent = false;
  bool replay = false;
  bool paused = false;
  std::optional<Time> last_seen;
  std::string url;  // of its page
  std::vector<FleetGpu> gpus;
  std::vector<FleetIncident> incidents;  // of a silent node, the last known
  std::string cluster;
  SeenThrough seen_through = SeenThrough::kAgent;
  bool name_is_shared = false;  // it may be several machines; each GPU shows the worst of them
  int unlisted_gpus = 0;        // healthy and in service, and left out of `gpus` in an overview

  bool is_calm() const {
    const bool is_any_set_aside =
        std::ranges::any_of(gpus, [](const FleetGpu& gpu) { return gpu.hold || gpu.awaits_test; });
    return health == Health::kHealthy && !paused && !replay && !name_is_shared && !is_any_set_aside;
  }
};

struct Fleet {
  Time at{};
  std::vector<FleetNode> nodes;  // the worst first
  std::string warning;           // why the answer is partial; if it is, nothing is called healthy
};

enum class Detail : uint8_t {
  kOverview,  // healthy GPUs are listed for the worst few hundred nodes, and only counted for the others
  kEveryGpu,
};
// It blocks. A query that fails is an error, never an empty fleet. Incidents are worded in English.
Result<Fleet> read_fleet(const Prometheus& prometheus, Detail detail);

void word_incidents(Fleet& fleet, catalog::Language language);

}  // namespace gpuwitness::gateway
