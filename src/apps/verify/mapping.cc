#include "apps/verify/mapping.h"

#include <functional>
#include <set>

#include "base/text.h"

namespace gpuwitness::verify {
namespace {

using Positions = std::vector<size_t>;
using Gpus = std::vector<WatchedGpu>;

Positions positions_where(const Gpus& gpus, const std::function<bool(const WatchedGpu&)>& holds) {
  Positions positions;
  for (size_t i = 0; i < gpus.size(); ++i) {
    if (holds(gpus[i])) positions.push_back(i);
  }
  return positions;
}

// Empty unless each of the tool's GPUs is exactly one of the node's, and no two are the same.
Positions match_each(const ToolResult& result, const Gpus& gpus,
                     const std::function<bool(const TestedGpu&, const WatchedGpu&)>& is_same) {
  Positions all;
  for (const TestedGpu& tested : result.gpus) {
    const Positions found = positions_where(gpus, [&](const WatchedGpu& gpu) { return is_same(tested, gpu); });
    if (found.size() != 1 || std::ranges::count(all, found[0]) > 0) return {};
    all.push_back(found[0]);
  }
  return all;
}

bool has_same_name(const TestedGpu& tested, const WatchedGpu& gpu) {
  if (!tested.serial.empty()) return tested.serial == gpu.serial;
  if (tested.address.starts_with("0x")) return parse_integer<int>(after(tested.address, "0x"), 16) == gpu.pci.bus;
  return parse_pci(tested.address + ".0") == gpu.pci;
}

// The GPUs that CUDA may have shown the tool, the likeliest first. Each list is in order of address.
std::vector<Positions> possible_views(const ToolResult& result, const Gpus& gpus) {
  const Positions chosen = positions_where(gpus, &WatchedGpu::is_chosen);
  const Positions listed = positions_where(
      gpus, [&](const WatchedGpu& gpu) { return std::ranges::count(result.visible_uuids, gpu.uuid) > 0; });
  const bool is_in_container =
      !listed.empty() && listed.size() == result.visible_uuids.size() && listed.size() < gpus.size();
  if (is_in_container) return {listed};
  return {chosen, positions_where(gpus, [](const WatchedGpu&) { return true; })};
}

Positions map_by_cuda_order(const ToolResult& result, const Gpus& gpus) {
  const Positions loaded = positions_where(gpus, &WatchedGpu::was_under_load);
  std::set<int> indexes;
  for (const TestedGpu& tested : result.gpus) indexes.insert(tested.index);
  const bool are_distinct = indexes.size() == result.gpus.size();
  const bool counts_from_zero = are_distinct && std::cmp_equal(*indexes.rbegin() + 1, indexes.size());
  const bool has_taken_some = result.numbering == ToolResult::Numbering::kCudaIndexes && !counts_from_zero;

  std::vector<Positions> views = possible_views(result, gpus);
  views.push_back(loaded);
  for (const Positions& view : views) {
    const bool has_each_index = std::cmp_less(*indexes.rbegin(), view.size());
    const bool fits = has_taken_some ? are_distinct : view.size() == result.gpus.size();
    if (!fits || (are_distinct && !has_each_index)) continue;
    Positions mapped;
    for (size_t i = 0; i < result.gpus.size(); ++i)
      mapped.push_back(view[are_distinct ? static_cast<size_t>(result.gpus[i].index) : i]);
    // The load shows it if the tool ran elsewhere.
    const auto is_loaded = [&](size_t position) { return gpus[position].was_under_load(); };
    if (loaded.empty() || std::ranges::any_of(mapped, is_loaded)) return mapped;
  }
  return {};
}

enum class Naming : uint8_t { kNone, kThisNode, kAnother };

Naming naming_of(const ToolResult& result, const Gpus& gpus) {
  std::vector<std::string> ids = result.visible_uuids;
  for (const TestedGpu& tested : result.gpus) {
    if (!tested.serial.empty()) ids.push_back(tested.serial);
  }
  const auto is_named = [&](const WatchedGpu& gpu) {
    return std::ranges::count(ids, gpu.uuid) + std::ranges::count(ids, gpu.serial) > 0;
  };
  if (std::ranges::any_of(gpus, is_named)) return Naming::kThisNode;
  return !ids.empty() || result.names_only_other_hosts ? Naming::kAnother : Naming::kNone;
}

}  // namespace

// Other names alone are not enough, since a container or a hypervisor can change them.
bool ran_elsewhere(const ToolResult& result, const Run& run) {
  constexpr Duration kEnoughToSeeLoad = 5s;
  const auto is_run_here = [&](const ToolResult& other) {
    return other.tool == result.tool && naming_of(other, run.gpus) == Naming::kThisNode;
  };
  const auto was_idle = [](const WatchedGpu& gpu) { return !gpu.is_chosen || gpu.observations_under_load == 0; };
  const bool has_stayed_idle = run.length >= kEnoughToSeeLoad && std::ranges::all_of(run.gpus, was_idle);
  return naming_of(result, run.gpus) == Naming::kAnother &&
         (has_stayed_idle || std::ranges::any_of(run.tools, is_run_here));
}

std::vector<size_t> map_gpus(const ToolResult& result, const std::vector<WatchedGpu>& gpus) {
  if (result.gpus.empty()) return {};
  if (Positions named = match_each(result, gpus, has_same_name); !named.empty()) return named;
  if (result.numbering != ToolResult::Numbering::kDriverIndexes) return map_by_cuda_order(result, gpus);
  return match_each(result, gpus, [](const TestedGpu& tested, const WatchedGpu& gpu) {
    return gpu.nvidia_smi_index == tested.index;
  });
}

}  // namespace gpuwitness::verify
