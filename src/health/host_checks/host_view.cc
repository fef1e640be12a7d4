#include "health/host_checks/host_view.h"

#include <deque>

#include "base/text.h"

namespace gpuwitness::health {
namespace {

// A counter's value, and the last uptime at which it had that value.
struct CounterSample {
  Duration at;
  double value;
};

// The recent samples of each counter, oldest first.
struct CounterHistories {
  std::map<std::string, std::deque<CounterSample>> by_key;
};

// The ledger stores these keys.
std::string subject_key(Check check, const std::optional<Pci>& pci, std::string_view subject) {
  return fmt::format("{}|{}|{}", name(check), pci ? pci->text() : "", subject);
}

// Drops the samples that a new one makes useless. The newest of the rest stays however old it is, since after a gap in
// the observations there is nothing else to measure a rise from.
void drop_old_samples(std::deque<CounterSample>& samples, CounterSample latest, Duration window) {
  const bool was_reset = !samples.empty() && latest.value < samples.back().value;
  if (was_reset) samples.clear();
  if (!samples.empty() && latest.value == samples.back().value) samples.pop_back();
  while (samples.size() > 1 && latest.at - samples.front().at > window) samples.pop_front();
}

}  // namespace

void HostView::record_saturated_count(const std::string& key, double value, const RiseLimit& limit) {
  std::deque<CounterSample>& samples = memory<CounterHistories>().by_key[key];
  const CounterSample latest{now.uptime, value};
  drop_old_samples(samples, latest, limit.within);
  if (!samples.empty()) {
    const bool is_too_fast = value - samples.front().value >= limit.count;
    if (is_too_fast) stored_.risen_at[key] = now.uptime;
    if (is_too_fast || now.uptime - samples.front().at > limit.within) samples.clear();
  }
  samples.push_back(latest);
}

void HostView::record_count(const std::string& key, double value, const RiseLimit& limit) {
  record_saturated_count(key, value, limit);
  const auto risen = stored_.risen_at.find(key);
  if (risen != stored_.risen_at.end() && now.uptime - risen->second >= limit.held_for) stored_.risen_at.erase(risen);
}

std::string HostView::counter_key(const std::optional<Pci>& pci, std::string_view subject,
                                  std::string_view counter) const {
  return fmt::format("{}/{}", subject_key(check, pci, subject), counter);
}

std::vector<Expected> HostView::all_expected() const {
  std::vector<Expected> all;
  for (const auto& [key, expected] : stored_.expected) {
    if (expected.check == check) all.push_back(expected);
  }
  return all;
}

bool HostView::expects(const std::optional<Pci>& pci, std::string_view subject) const {
  return stored_.expected.contains(subject_key(check, pci, subject));
}

Expected& HostView::expect(const std::optional<Pci>& pci, const std::string& subject) {
  return stored_.expected.try_emplace(subject_key(check, pci, subject), Expected{check, pci, subject}).first->second;
}

void HostView::forget(const Expected& expected) {
  stored_.expected.erase(subject_key(check, expected.pci, expected.subject));
}

Verdict HostView::unless_accepted(const ConditionKey& condition, Verdict verdict) {
  const auto accepted = stored_.accepted.find(subject_key(check, condition.pci, condition.subject));
  if (accepted == stored_.accepted.end()) return verdict;
  if (verdict.found && verdict.found->can_be_accepted && verdict.found->reason.name() == accepted->second)
    return Verdict::clear(ClosedBy::kOperator);
  if (verdict.found || verdict.outcome == Verdict::Outcome::kClear) stored_.accepted.erase(accepted);
  return verdict;
}

void accept_subject(State::Host& stored, Check check, const std::optional<Pci>& pci, std::string_view subject,
                    const std::string& reason) {
  constexpr size_t kMaxAccepted = 1024;
  const std::string key = subject_key(check, pci, subject);
  if (stored.accepted.size() < kMaxAccepted) stored.accepted[key] = reason;
  stored.expected.erase(key);
  std::erase_if(stored.risen_at, [&](const auto& entry) { return entry.first.starts_with(key + "/"); });
}

}  // namespace gpuwitness::health
