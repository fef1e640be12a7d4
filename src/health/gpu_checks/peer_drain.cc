// The driver asks that the traffic between GPUs end. It does so before a change of the links' bandwidth or a new probe
// of the fabric, and takes it back by itself. So only a demand that lasts is a fault.
#include "base/text.h"
#include "health/gpu_checks/check.h"

namespace gpuwitness::health {
namespace {

Verdict judge_peer_drain(const GpuView& gpu) {
  if (gpu.readings.recovery_action() != RecoveryAction::kDrainP2p) return Verdict::clear();
  return Verdict::fault({
      .reason = "peer_drain",
      .action = Action::kCheckApplication,
      .evidence = fmt::format("nvidia-smi has given the recovery action Drain P2P for {}",
                              format_duration(gpu.settings.grace_period)),
      .evidence_fields = {Field::kRecoveryAction},
      .debounce = true,
      .pending_for = gpu.settings.grace_period,
  });
}

}  // namespace

const GpuCheck kPeerDrainCheck{.kind = Kind::kLink, .subject = "drain", .judge = judge_peer_drain};

}  // namespace gpuwitness::health
