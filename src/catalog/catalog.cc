#include "catalog/catalog.h"

#include <algorithm>
#include <span>

#include "catalog/symptoms.h"

namespace gpuwitness::catalog {
namespace {

using enum EventClass;
using enum Action;

constexpr Entry kXids[] = {
#include "catalog/xid_table.inc"
};
constexpr Entry kSxids[] = {
#include "catalog/sxid_table.inc"
};
static_assert(std::ranges::is_sorted(kXids, {}, &Entry::code) && std::ranges::is_sorted(kSxids, {}, &Entry::code));

constexpr bool is_a_reason(std::string_view name) { return name == "none" || Reason::find(name).has_value(); }
static_assert(std::ranges::all_of(names_of(Kind{}), is_a_reason), "give each kind a reason in catalog/messages");
static_assert(std::ranges::all_of(names_of(Symptom{}), is_a_reason), "give each symptom a reason in catalog/messages");

struct Recovery {
  Judgement judgement;
  Reason reason;
};

// By the number: the names change between driver releases.
Recovery recovery(std::optional<uint32_t> to) {
  switch (to.value_or(UINT32_MAX)) {
    case kRecoveryNone:
      return {{kInfo, kNone}, "recovery_none"};
    case kRecoveryResetGpu:
    case kRecoveryDrainAndReset:
      return {{kFatal, kResetGpu}, "recovery_reset"};
    case kRecoveryDrainPeers:
      return {{kWarning, kCheckApplication}, "recovery_drain_peers"};
    case kRecoveryRebootNode:
      return {{kFatal, kReboot}, "recovery_reboot"};
    case kRecoveryImexDomain:
      return {{kWarning, kNone}, "recovery_imex"};
    default:
      return {{kFatal, kReboot}, "recovery_other"};
  }
}

}  // namespace

const Entry* find(Kind kind, int code) {
  const auto table = kind == Kind::kSxid ? std::span<const Entry>(kSxids) : std::span<const Entry>(kXids);
  const auto entry = std::ranges::lower_bound(table, code, {}, &Entry::code);
  return entry != table.end() && entry->code == code ? &*entry : nullptr;
}

Judgement classify(const KernelEvent& event) {
  if (const SymptomEntry* symptom = find_symptom(event.symptom)) return {symptom->event_class, symptom->action};
  if (!has_code(event.kind)) return {info_of(event.kind).event_class, info_of(event.kind).action};
  if (event.is_recovery_change()) return recovery(event.recovery_to).judgement;
  const Entry* entry = event.code ? find(event.kind, *event.code) : nullptr;
  const Judgement listed = entry != nullptr ? Judgement{entry->event_class, entry->action} : Judgement{};
  // The line's own word outranks the table: many codes are printed both ways, and some were renumbered.
  if (event.stated == KernelEvent::Stated::kFatal) return {kFatal, kReboot};
  if (event.stated == KernelEvent::Stated::kNonfatal && listed.event_class == kFatal) return {kWarning, kNone};
  return listed;
}

Reason reason_of(const KernelEvent& event) {
  if (event.symptom != Symptom::kNone) return *Reason::find(name(event.symptom));
  if (event.is_recovery_change()) return recovery(event.recovery_to).reason;
  return *Reason::find(name(event.kind));
}

bool needs_operator_to_close(const Incident& incident) {
  const bool leaves_evidence = incident.action == kReboot;
  const bool ends_with_an_answer = incident.kind == Kind::kInitFailed || incident.kind == Kind::kDriverMismatch;
  const bool is_drivers_demand =
      incident.kind == Kind::kXid && incident.code == kRecoveryXid && incident.action != kNone;
  const bool needs_no_remedy =
      incident.action == kNone && has_code(incident.kind) && incident.severity != Health::kUnhealthy;
  return !(incident.drill || leaves_evidence || ends_with_an_answer || is_drivers_demand || needs_no_remedy);
}

}  // namespace gpuwitness::catalog
