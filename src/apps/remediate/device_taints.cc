#include "apps/remediate/device_taints.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::remediate {
namespace {

using kube_api::DraDevice;
using kube_api::ListedGpu;

bool is_device_of(const ListedGpu& gpu, const DraDevice& device) {
  return gpu.uuid.empty() ? lower(device.pci) == gpu.pci : device.gpu_uuid == gpu.uuid;
}

bool is_still_needed(const TaintRule& rule, const Node& node, const std::vector<DraDevice>& devices,
                     const Options& options) {
  const auto gpu = std::ranges::find(node.out_of_service, rule.gpu, &ListedGpu::pci);
  if (gpu == node.out_of_service.end()) return false;
  const bool may_evict = gpu->failed && !node.excluded && options.device_taint == TaintEffect::kNoExecute;
  if (rule.effect == TaintEffect::kNoExecute && !may_evict) return false;
  // A device is named after its minor number, which a reboot can give to another GPU.
  return std::ranges::none_of(devices, [&](const DraDevice& device) {
    return device.pool == rule.pool && device.name == rule.device && !is_device_of(*gpu, device);
  });
}

std::vector<TaintEffect> effects_to_add(const ListedGpu& gpu, const Node& node, const Situation& situation) {
  if (node.excluded || !has_recent_heartbeat(node, situation.now)) return {};
  if (!gpu.failed) return {TaintEffect::kNoSchedule};  // a hold evicts nothing, and is no part of a common cause
  if (situation.breaker_open) return {};
  // An eviction waits as a drain does, until a fault of the whole fleet would have opened the breaker.
  const bool evicts = situation.options.device_taint == TaintEffect::kNoExecute &&
                      decide_whether_due(node, situation).move == Move::kBegin;
  if (!evicts) return {TaintEffect::kNoSchedule};
  return {TaintEffect::kNoSchedule, TaintEffect::kNoExecute};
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
    for (const TaintEffect effect : effects_to_add(gpu, node, situation)) {
      for (const DraDevice& device : devices) {
        const TaintRule rule{node.name, gpu.pci, device.pool, device.name, effect};
        if (is_device_of(gpu, device) && std::ranges::count(rules, rule) == 0) plan.to_add.push_back(rule);
      }
    }
  }
  return plan;
}

}  // namespace gpuwitness::remediate
