// The whole fleet as Prometheus has it. It shows the agents' verdicts and adds only who is silent.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/time.h"
#include "catalog/wording.h"
#include "platform/net/url.h"

namespace gpuwitness::gateway {

struct FleetIncident {
  std::string pci;
  std::string kind;
  std::optional<int> code;
  std::string action;
  Health severity = Health::kDegraded;
  bool drill = false;
  std::optional<Time> opened;
  std::string reason;                       // empty if its agent publishes none
  catalog::Wording wording;                 // empty for a kind that only a later release knows
  std::shared_ptr<const Incident> details;  // what the wording is made from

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
};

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
};

struct Fleet {
  Time at{};
  std::vector<FleetNode> nodes;  // the worst first
};

struct LostHours {
  std::string name;
  double gpu_hours = 0;
};

struct Offender {
  std::string node;
  std::string pci;
  std::string uuid;
  int times = 0;
  double gpu_hours = 0;
};

// The time that GPUs were out of service. Each list has the largest first.
struct Losses {
  Time at{};
  int days = 28;
  double gpu_hours = 0;
  std::vector<LostHours> by_code;
  std::vector<LostHours> by_model;
  std::vector<LostHours> by_driver;
  std::vector<Offender> repeat_offenders;
};

// Both block. A query that fails is an error, never an empty fleet. Incidents are worded in English.
Result<Fleet> read_fleet(const net::Url& prometheus);
Result<Losses> read_losses(const net::Url& prometheus);

void word_incidents(Fleet& fleet, catalog::Language language);

// Keeps the nodes that have every word of `filter` in a name, state, incident, model, driver or id.
void keep_matching(Fleet& fleet, std::string_view filter);

// No cell can act as a formula.
std::string to_csv(const Fleet& fleet);
std::string to_csv(const Losses& losses);

}  // namespace gpuwitness::gateway
