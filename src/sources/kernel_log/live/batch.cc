#include "sources/kernel_log/live/batch.h"

namespace gpuwitness::kernel_log {
namespace {

// After a repair, or once the driver has logged a card's UUID, the same Xid is a new event.
bool changes_later_meaning(const KernelEvent& event) {
  return event.role != KernelEvent::Role::kFault || event.recovery_to == kRecoveryNone || !event.uuid.empty();
}

// Whether the code and the GPU are all that matter about this event. Backlog lines are not, as each has its own time.
bool is_plain_live_xid(const KernelEvent& event) {
  if (event.kind != Kind::kXid || !event.pci || !event.code) return false;
  const bool says_more =
      event.is_recovery_change() || event.symptom != Symptom::kNone || event.stated != KernelEvent::Stated::kNothing;
  const bool fits_key = *event.code >= 0 && *event.code < 256;
  return fits_key && !says_more && !event.injected && !event.backlog && event.earlier_boot.empty() && event.times == 1;
}

uint64_t key_of(int code, const Pci& pci) {
  return uint64_t{pci.domain} << 32 | uint64_t{pci.bus} << 24 | uint64_t{pci.device} << 16 |
         uint64_t{pci.function} << 8 | static_cast<uint64_t>(code);
}

}  // namespace

void Batch::add(KernelEvent& event) {
  ++added_;
  if (changes_later_meaning(event)) {
    latest_.clear();
  } else if (event.code && event.pci && is_plain_live_xid(event)) {
    const auto [latest, is_new] = latest_.try_emplace(key_of(*event.code, *event.pci));
    if (!is_new && events.size() >= kMaxUnmergedEvents) {
      KernelEvent& earlier = events[latest->second];
      ++earlier.times;
      earlier.kernel_time_us = event.kernel_time_us;
      return;
    }
    latest->second = events.size();
  }
  events.push_back(std::move(event));
}

}  // namespace gpuwitness::kernel_log
