// A Node as the controller sees it. All that the controller remembers is stored on the Node, so it can be killed at any
// moment.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "platform/kube_api/node_names.h"

namespace gpuwitness::remediate {

// The usual way is draining, rebooting, testing, and back into service. docs/remediation.md has every transition.
enum class Step : uint8_t {
  kDraining,
  kRebooting,
  kTesting,
  kStuck,       // a deadline has passed; it waits for a person, or for the agent's evidence
  kInspection,  // parked until someone removes the label
  kReleased,    // someone uncordoned it, and so took it over
};
constexpr auto names_of(Step) {
  return name_list("draining", "rebooting", "testing", "stuck", "inspection", "released");
}

// A remediation in progress. It is stored in an annotation.
struct Remediation {
  Step step = Step::kDraining;
  Time began{};
  Time step_began{};
  bool cordoned_by_us = false;
  bool drained = false;
  bool reboot_command_ran = false;
  std::string failed_boot;  // the id of the boot in which the node failed
  std::string message;      // why it is in this step, for the step's Event
};

// What the conditions of a node's agent say. If they name no action and are not all False, the agent cannot tell.
struct AgentStatus {
  bool present = false;
  Action required_action = Action::kNone;  // the heaviest one whose condition is True
  Time required_since{};
  std::string fault;  // that condition's message
  bool all_conditions_false = false;
  Duration clock_behind{};        // how wrong its node's clock is known to be; see node_clocks.h
  std::optional<Time> heartbeat;  // of that condition; without one, the latest of any
};

struct Node {
  std::string name;
  std::string resource_version;  // a write is refused if someone else's came first
  std::string boot;
  bool ready = false;
  bool unschedulable = false;
  bool excluded = false;
  bool has_inspection_label = false;
  AgentStatus agent;
  std::vector<kube_api::ListedGpu> out_of_service;
  std::optional<Remediation> remediation;
  bool remediation_unreadable = false;
  std::vector<Time> returns;  // the latest times at which it was returned to service, oldest first
};

constexpr std::string_view kInspectionLabel = "gpuwitness/needs-inspection";

// Throws where the JSON has another shape.
Node read_node(const nlohmann::ordered_json& json);

// The merge patch that writes `remediation`, `returns`, `unschedulable` and `has_inspection_label` in one change. With
// `uses_kured`, a node in the step kRebooting also gets the annotation that asks for the reboot.
std::string node_patch(const Node& node, bool uses_kured);

}  // namespace gpuwitness::remediate
