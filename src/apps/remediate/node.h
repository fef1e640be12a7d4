// A Node as the controller sees it. All that it remembers stands on the Node, so it can be killed at any moment.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/enums.h"
#include "platform/kube_api/api_client.h"

namespace gpuwitness::remediate {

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

struct Record {
  Step step = Step::kDraining;
  Time began{};
  Time since{};           // this step
  bool cordoned = false;  // by us
  bool drained = false;
  bool asked = false;  // for the reboot
  std::string boot;    // in which it failed
  std::string why;     // of this step, for its Event
};

struct Node {
  std::string name;
  std::string version;  // of the object: a change is refused if someone else's came first
  std::string boot;
  bool ready = false;
  bool unschedulable = false;
  bool excluded = false;
  bool labelled = false;  // for inspection
  bool has_agent = false;
  std::optional<Time> heard;  // the agent's heartbeat on `need`, if there is one
  Action need = Action::kNone;
  Time need_since{};
  std::string fault;   // in the agent's words
  bool sound = false;  // every condition is False
  std::optional<Record> record;
  bool record_unreadable = false;
  std::vector<Time> returns;  // the latest times that it was returned to service
};

constexpr std::string_view kInspectionLabel = "gpuwitness/needs-inspection";

// Throws where the JSON has another shape.
Node read_node(const nlohmann::ordered_json& json);

Result<std::vector<Node>> list_nodes(kube_api::ApiClient& api);

// Writes `record`, `returns`, `unschedulable` and `labelled` in one change. False if the Node has changed since it
// was read, or is gone.
Result<bool> write_node(kube_api::ApiClient& api, Node& node, bool asks_kured);

}  // namespace gpuwitness::remediate
