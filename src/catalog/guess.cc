#include "catalog/guess.h"

#include "catalog/catalog.h"
#include "catalog/wording.h"

namespace gpuwitness::catalog {
namespace {

// The checks of the host that share a kind with the kernel log. Their action tells them from its lines.
struct CheckByAction {
  Kind kind;
  Action action;
  Reason reason;
};
constexpr CheckByAction kChecksByAction[] = {
    {Kind::kStorage, Action::kNone, "storage_unavailable"},
    {Kind::kHostMemory, Action::kNone, "host_memory_low"},
    {Kind::kLockup, Action::kReboot, "stuck_in_driver"},
};

std::optional<uint32_t> guess_recovery(const Incident& incident) {
  if (!incident.pci) return kRecoveryRebootNode;
  if (incident.action == Action::kResetGpu) return kRecoveryResetGpu;
  if (incident.action == Action::kCheckApplication) return kRecoveryDrainPeers;
  return std::nullopt;
}

Phrase usual_clearing(const Incident& incident) {
  if (incident.drill) return "clears.drill";
  if (incident.kind == Kind::kInitFailed) return "clears.answer";
  if (incident.kind == Kind::kDriverMismatch) return "clears.driver_answers";
  if (incident.kind == Kind::kNfs) return "clears.server_answers";
  if (incident.severity != Health::kUnhealthy) return "clears.quiet";
  const bool is_about_gpu = incident.pci && info_of(incident.kind).addressee == Addressee::kGpu;
  if (incident.action == Action::kInspectHardware)
    return is_about_gpu ? Phrase("clears.replaced") : Phrase("clears.operator");
  return incident.action == Action::kResetGpu ? Phrase("clears.reset") : Phrase("clears.reboot");
}

}  // namespace

Reason guess_reason(const Incident& incident) {
  for (const CheckByAction& check : kChecksByAction) {
    if (check.kind == incident.kind && check.action == incident.action) return check.reason;
  }
  return reason_of({.kind = incident.kind, .code = incident.code, .recovery_to = guess_recovery(incident)});
}

MessageArguments guess_clearing(const Incident& incident) {
  const bool is_about_gpu = incident.index || (incident.pci && info_of(incident.kind).addressee != Addressee::kSwitch);
  const Phrase answer = is_about_gpu ? Phrase("answer.this_gpu") : Phrase("answer.any_gpu");
  return {{argument::kClears, std::string(usual_clearing(incident).name())},
          {argument::kAnswer, std::string(answer.name())}};
}

}  // namespace gpuwitness::catalog
