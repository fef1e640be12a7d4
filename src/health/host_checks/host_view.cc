#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {

bool HostView::has_risen(const std::string& key, std::optional<double> value, const RiseLimit& limit, bool stopped) {
  auto& risen_at = state.host.risen_at;
  if (value) {
    std::deque<std::pair<Duration, double>>& earlier = state.live.counts[key];
    if (!earlier.empty() && *value < earlier.back().second) earlier.clear();  // someone reset it
    // Each entry is the last time that it had that value.
    if (!earlier.empty() && *value == earlier.back().second) earlier.pop_back();
    while (earlier.size() > 1 && now.uptime - earlier.front().first > limit.within) earlier.pop_front();
    if (!earlier.empty() && *value - earlier.front().second >= limit.count) {
      risen_at[key] = now.uptime;
      earlier.clear();
    }
    if (earlier.size() == 1 && now.uptime - earlier.front().first > limit.within) earlier.clear();
    earlier.emplace_back(now.uptime, *value);
  }
  const auto found = risen_at.find(key);
  if (found == risen_at.end()) return false;
  if (!value || stopped || now.uptime - found->second < limit.held_for) return true;
  risen_at.erase(found);
  return false;
}

std::vector<Expected> HostView::expected() const {
  std::vector<Expected> all;
  for (const auto& [key, one] : state.host.expected) {
    if (one.check == check) all.push_back(one);
  }
  return all;
}

Expected& HostView::expect(const std::optional<Pci>& pci, const std::string& subject) {
  return state.host.expected.try_emplace(memory_key(check, pci, subject), Expected{check, pci, subject}).first->second;
}

const Expected* HostView::expects(const std::optional<Pci>& pci, std::string_view subject) const {
  const auto found = state.host.expected.find(memory_key(check, pci, subject));
  return found == state.host.expected.end() ? nullptr : &found->second;
}

}  // namespace gpuwitness::health
