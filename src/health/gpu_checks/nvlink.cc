// Fewer NVLinks are up than should be. Links are often left uncabled on purpose, so the measure is what this device has
// shown in this slot. Only on a board with switches is every link known to be wired.
#include <algorithm>

#include "base/text.h"
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

constexpr StoredNumber kBestNvlinks{"best_nvlinks", StoredNumber::Lifetime::kDevice};
// The count that an operator has accepted, although the board has more.
constexpr StoredNumber kAcceptedNvlinks{"accepted_nvlinks", StoredNumber::Lifetime::kDevice};
constexpr StoredNumber kNvlinkNumbers[] = {kBestNvlinks, kAcceptedNvlinks};

// The A800 and the H800 are sold with only this many links in use.
constexpr double kLinksOfExportModels = 8;

bool has_mig(const Slot& slot) {
  return slot.layout.mig_on.value_or(false) || slot.live.readings.flag(Field::kMigMode).value_or(false);
}

// The node's GPUs of the same model, this one included.
std::vector<const Slot*> gpus_of_same_model(const GpuView& gpu) {
  std::vector<const Slot*> slots;
  for (const Slot& slot : gpu.state.slots) {
    if (!slot.is_retired() && slot.model == gpu.slot.model) slots.push_back(&slot);
  }
  return slots;
}

// The links that a board with switches has for this GPU. A virtual machine with a single GPU gets none of them.
double wired_links(const GpuView& gpu, double links_up) {
  if (gpus_of_same_model(gpu).size() < 2) return 0;
  // When all are down, nvidia-smi does not say how many they are. There is at least one.
  const double listed = std::max(links_up + gpu.readings.number(Field::kNvlinksInactive).value_or(0), 1.0);
  const bool is_export_model = contains(gpu.slot.model, "A800") || contains(gpu.slot.model, "H800");
  return is_export_model ? std::min(listed, kLinksOfExportModels) : listed;
}

double best_links_of_model(const GpuView& gpu) {
  double best = 0;
  for (const Slot* slot : gpus_of_same_model(gpu)) best = std::max(best, slot->recall(kBestNvlinks).value_or(0));
  return best;
}

// MIG shuts a GPU's links down. Without a switch, that also takes down their other ends.
bool mig_takes_links_down(const GpuView& gpu, bool has_switches) {
  if (has_mig(gpu.slot)) return true;
  return !has_switches && std::ranges::any_of(gpus_of_same_model(gpu), [](const Slot* slot) { return has_mig(*slot); });
}

// Then a GPU has no links up while it is in no partition, or alone in one.
bool has_partitions(const State& state) {
  return state.live.host != nullptr && state.live.host->fabric_mode == FabricMode::kPartitions;
}

void update_best_links(Slot& slot, const Observation& /*observation*/) {
  const double links_up = slot.live.readings.number(Field::kNvlinksUp).value_or(0);
  slot.remember(kBestNvlinks, std::max(links_up, slot.recall(kBestNvlinks).value_or(0)));
}

Verdict judge_nvlink(const GpuView& gpu) {
  const auto links_up = gpu.readings.number(Field::kNvlinksUp);
  // From Hopper on, a GPU says whether it has joined the fabric. Its links come up then, some time after the driver.
  const auto fabric_state = gpu.readings.fabric_state();
  const bool reports_fabric = fabric_state.has_value() && *fabric_state != FabricState::kNotSupported;
  if (!links_up || (reports_fabric && *fabric_state != FabricState::kCompleted)) return Verdict::unsettled();
  const bool has_switches = reports_fabric || !gpu.state.live.switches.empty();
  if (mig_takes_links_down(gpu, has_switches)) return Verdict::unsettled();
  if (*links_up == 0 && has_partitions(gpu.state)) return Verdict::unsettled();

  const double own_best = gpu.slot.recall(kBestNvlinks).value_or(0);
  double expected = own_best;
  const std::optional<double> accepted = gpu.slot.recall(kAcceptedNvlinks);
  const bool is_accepted = accepted && *links_up >= *accepted;
  if (has_switches && !is_accepted) expected = std::max(expected, wired_links(gpu, *links_up));
  if (reports_fabric && !is_accepted) expected = std::max(expected, best_links_of_model(gpu));
  if (*links_up >= expected) return Verdict::clear();

  // An older GPU does not say when the fabric manager is done. Links that were never up may still be coming.
  const bool may_be_starting = !reports_fabric && *links_up >= own_best;
  return Verdict::fault({
      .reason = "nvlink_down",
      .action = Action::kResetGpu,
      .evidence = expected > 1 ? fmt::format("{} of {} links are up", *links_up, expected) : "no link is up",
      .evidence_fields = {Field::kNvlinksUp},
      .pending_for = may_be_starting ? gpu.settings.grace_period : 0ms,
  });
}

void accept_links(Slot& slot, Moment /*now*/) {
  slot.remember(kBestNvlinks, 0);
  slot.remember(kAcceptedNvlinks, slot.live.readings.number(Field::kNvlinksUp));
}

}  // namespace

const GpuCheck kNvlinkCheck{
    .kind = Kind::kLink,
    .subject = "nvlink",
    .stored = kNvlinkNumbers,
    .update = update_best_links,
    .judge = judge_nvlink,
    .accept = accept_links,
};

}  // namespace gpuwitness::health
