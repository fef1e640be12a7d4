#include "apps/remediate/device_taints.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace gpuwitness::remediate {
namespace {

using kube_api::DraDevice;
using kube_api::ListedGpu;

bool is_device_of(const ListedGpu& gpu, const DraDevice& device) {
  return gpu.uuid.empty() ? lower(device.pci) == gpu.pci : device.gpu_uuid == gpu.uuid;
}

bool may_evict(const ListedGpu& gpu, const Node& node, const Options& options) {
  return gpu.failed && !node.excluded && options.device_taint == TaintEffect::kNoExecute;
}

bool is_still_needed(const TaintRule& rule, const Node& node, const std::vector<DraDevice>& devices,
                     const Options& options) {
  const auto gpu = std::ranges::find(node.out_of_service, rule.gpu, &ListedGpu::pci);
  // A fault without a list means that the annotation was removed or spoilt, which is no repair.
  if (gpu == node.out_of_service.end())
    return rule.effect == TaintEffect::kNoSchedule && node.out_of_service.empty() &&
           node.agent.required_action != Action::kNone;
  if (rule.effect == TaintEffect::kNoExecute && !may_evict(*gpu, node, options)) return false;
  // A device is named after its minor number, which a reboot can give to another GPU.
  return std::ranges::none_of(devices, [&](const DraDevice& device) {
    return device.pool == rule.pool && device.name == rule.device && !is_device_of(*gpu, device);
  });
}

// Those that the GPU has already are always among them, so that its rules follow it to another device name.
std::set<TaintEffect> wanted_effects(const ListedGpu& gpu, const Node& node, const std::vector<TaintRule>& rules,
                                     const Situation& situation) {
  std::set<TaintEffect> effects;
  Time tainted_since = situation.now;
  for (const TaintRule& rule : rules) {
    if (rule.gpu != gpu.pci) continue;
    effects.insert(rule.effect);
    tainted_since = std::min(tainted_since, rule.created);
  }
  // A hold is a person's decision, and no part of a common cause.
  const bool is_stopped = situation.breaker_open && gpu.failed;
  if (!node.excluded && has_recent_heartbeat(node, situation.now) && !is_stopped) {
    effects.insert(TaintEffect::kNoSchedule);
    // An eviction waits as a drain does. The node's condition can be older than this GPU's fault.
    const bool has_settled = situation.now - tainted_since >= kSettlingIntervals * situation.options.interval;
    if (has_settled && decide_whether_due(node, situation).move == Move::kBegin)
      effects.insert(TaintEffect::kNoExecute);
  }
  if (!may_evict(gpu, node, situation.options)) effects.erase(TaintEffect::kNoExecute);
  return effects;
}

}  // namespace

std::string TaintRule::name() const {
  const std::string key = join({node, gpu, pool, device, std::string(gpuwitness::name(effect))}, " ");
  return fmt::format("gpuwitness-{:016x}", stable_hash(key));
}

TaintPlan plan_taints(const Node& node, const std::vector<DraDevice>& devices, const std::vector<TaintRule>& rules,
                      const Situation& situation) {
  TaintPlan plan;
  for (const TaintRule& rule : rules) {
    if (!is_still_needed(rule, node, devices, situation.options)) plan.to_remove.push_back(rule);
  }
  for (const ListedGpu& gpu : node.out_of_service) {
    for (const TaintEffect effect : wanted_effects(gpu, node, rules, situation)) {
      for (const DraDevice& device : devices) {
        const TaintRule rule{node.name, gpu.pci, device.pool, device.name, effect};
        if (is_device_of(gpu, device) && std::ranges::count(rules, rule) == 0) plan.to_add.push_back(rule);
      }
    }
  }
  return plan;
}

}  // namespace gpuwitness::remediate
