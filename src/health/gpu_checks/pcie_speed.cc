// Under load, the PCIe link is of a lower generation than a peer's. At idle every GPU lowers it.
#include <cmath>

#include "base/text.h"
#include "catalog/slowness.h"
#include "health/gpu_checks/peers.h"

namespace gpuwitness::health {
namespace {

constexpr StoredNumber kAcceptedPcieGeneration{"accepted_pcie_generation", StoredNumber::Lifetime::kDevice};
constexpr StoredNumber kPcieSpeedNumbers[] = {kAcceptedPcieGeneration};

// Light work can keep a GPU busy in a state that saves power.
bool is_under_load(const Readings& readings) {
  const std::string state = readings.text(Field::kPerformanceState).value_or("P0");
  return catalog::is_working(readings) && (state == "P0" || state == "P1" || state == "P2");
}

Verdict judge_pcie_speed(const GpuView& gpu) {
  const auto share = gpu.settings.policy.thresholds.number(catalog::Threshold::kPcieSpeed);
  if (!share) return Verdict::clear(ClosedBy::kOperator);
  const auto generation = gpu.readings.number(Field::kPcieGeneration);
  if (!generation) return Verdict::no_evidence();
  // The highest generation is that of card and slot together, so a slower slot makes no peer.
  const auto highest = gpu.readings.number(Field::kMaxPcieGeneration);
  double of_peers = 0;
  for (const Slot* peer : peers_of(gpu)) {
    if (peer->live.readings.number(Field::kMaxPcieGeneration) == highest)
      of_peers = std::max(of_peers, peer->live.readings.number(Field::kPcieGeneration).value_or(0));
  }
  const auto accepted = gpu.slot.recall(kAcceptedPcieGeneration);
  if (generation == highest || (accepted && *generation >= *accepted)) return Verdict::clear();
  if (!is_under_load(gpu.readings)) return Verdict::unsettled();
  // Each generation doubles the speed. Peers that are idle say nothing.
  if (std::exp2(*generation - of_peers) >= *share) return highest ? Verdict::unsettled() : Verdict::clear();
  return Verdict::fault({
      .reason = "pcie_slower_than_peers",
      .action = Action::kInspectHardware,
      .evidence = fmt::format("under load the link is Gen{}, and a peer's Gen{}", *generation, of_peers),
      .evidence_fields = {Field::kPcieGeneration},
      .debounce = true,
  });
}

void accept_generation(Slot& slot, Moment /*now*/) {
  if (is_under_load(slot.live.readings))
    slot.remember(kAcceptedPcieGeneration, slot.live.readings.number(Field::kPcieGeneration));
}

}  // namespace

const GpuCheck kPcieSpeedCheck{
    .kind = Kind::kLink,
    .subject = "pcie_speed",
    .stored = kPcieSpeedNumbers,
    .judge = judge_pcie_speed,
    .accept = accept_generation,
};

}  // namespace gpuwitness::health
