// An incident that is open, with all that decides when it closes. docs/architecture.md draws its states.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "health/slot.h"
#include "model/incident.h"
#include "model/symptom.h"

namespace gpuwitness::health {

// Which rule closes an incident.
enum class Closing : uint8_t {
  kFatal,      // a fatal kernel line: evidence of a repair; see events/repair.h
  kWarning,    // any other kernel line: a day without a repeat, or a reboot
  kCondition,  // found by a check: an observation that shows it gone; see condition.h
  kDrill,      // its time is up
};
constexpr auto names_of(Closing) { return name_list("fatal", "warning", "condition", "drill"); }

// Whether an unhealthy incident is enough to take GPUs out of service.
enum class Grounds : uint8_t {
  kSufficient,
  kAlertOnly,  // the check that found it is not sure enough
  kOldLines,   // its lines are all from before the agent's first start; see events/old_lines.h
};

// How far a fatal incident has got toward closing. Only events/repair.cc changes it.
struct Repair {
  enum class Phase : uint8_t {
    kAwaitingRepair,
    kResetDemanded,   // nvidia-smi asks for a recovery. When it stops asking, the GPU has been reset
    kAwaitingAnswer,  // something may have repaired the device, which has yet to prove it
  };

  Phase phase = Phase::kAwaitingRepair;
  ClosedBy by = ClosedBy::kReset;  // in kAwaitingAnswer: what may have repaired it
  Duration at{};                   // and the uptime at which that happened
};

struct OpenIncident : Incident {
  Closing closing = Closing::kFatal;
  Grounds grounds = Grounds::kSufficient;
  Identity identity = Identity::kAssumed;  // of `uuid`
  std::string boot;                        // of its latest kernel line, or in which it opened
  Duration takes_workloads_until{};        // an uptime; not stored
  bool stops_node = false;  // the policy has made a fault of the node fatal, so it takes every GPU out of service
  // As they were when someone acknowledged it.
  Health acknowledged_severity = Health::kHealthy;
  Action acknowledged_action = Action::kNone;

  // Of an incident from the kernel log.
  Action first_action = Action::kNone;  // what its lines ask for, before any escalation
  Symptom symptom = Symptom::kNone;
  Repair repair;
  uint64_t kernel_time_us = 0;  // of its latest line, where the log shows it
  Duration quiet_since{};       // the uptime since which the log has been watched without a repeat
  bool demand_logged = false;   // an Xid 154 has asked for a recovery since it opened
  // The links of its switch that an SXid is about. Absent if it is about the whole switch.
  std::optional<std::vector<int>> switch_links;

  // Of a drill: the uptime at which it ends.
  Duration drill_ends{};

  // Of a condition: the readings that showed it. Nothing ends or lowers it until they have been observed again.
  std::vector<Field> evidence_fields;
  // Of a notice: the vendor's list that holds it, if the vendor sends that list whole.
  std::string notice_list;

  bool is_acknowledged() const { return ack && severity <= acknowledged_severity && action <= acknowledged_action; }
  bool may_be_repaired() const { return repair.phase == Repair::Phase::kAwaitingAnswer; }
};

}  // namespace gpuwitness::health
