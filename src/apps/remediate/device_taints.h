// Which DeviceTaintRules keep a node's out-of-service GPUs from DRA claims. Pure; Controller carries the plan out.
#pragma once

#include "apps/remediate/decision.h"
#include "platform/kube_api/dra.h"

namespace gpuwitness::remediate {

// A rule of ours. It taints one device.
struct TaintRule {
  std::string node;
  std::string gpu;  // as the agent has listed it, so that the rule outlasts a device that its driver stops publishing
  std::string pool;
  std::string device;
  TaintEffect effect = TaintEffect::kNoSchedule;
  Time created{};  // by the API server's clock

  bool operator==(const TaintRule& other) const { return name() == other.name(); }
  // The object's name, which follows from all but `created`.
  std::string name() const;
};

struct TaintPlan {
  std::vector<TaintRule> to_add;
  std::vector<TaintRule> to_remove;
};

// `devices` and `rules` are those of `node`.
TaintPlan plan_taints(const Node& node, const std::vector<kube_api::DraDevice>& devices,
                      const std::vector<TaintRule>& rules, const Situation& situation);

}  // namespace gpuwitness::remediate
