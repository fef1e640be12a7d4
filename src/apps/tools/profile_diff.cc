#include "apps/tools/profile_diff.h"

#include <set>

#include "apps/tools/throttling.h"
#include "base/text.h"

namespace gpuwitness::tools {
namespace {

const Document& child(const Document& parent, std::string_view key) {
  static const Document kNone;
  const auto found = std::ranges::find_if(parent.items, [&](const Document& item) { return lower(item.key) == key; });
  return found == parent.items.end() ? kNone : *found;
}

template <class T>
std::string with_unit(const std::optional<T>& value, std::string_view unit) {
  return value ? fmt::format("{}{}", *value, unit) : "";
}

// Each GPU's own, where they do not agree.
std::string power_limits_in(const Document& document, const Profile& profile) {
  if (profile.power_limit_watts) return with_unit(profile.power_limit_watts, " W");
  std::vector<std::string> limits;
  for (const Document& gpu : child(child(document, "conditions"), "gpus").items) {
    std::string_view text = child(gpu, "power_limit_watts").text;
    if (const auto limit = consume_decimal(text)) limits.push_back(with_unit(limit, " W"));
  }
  return join(limits, " / ");
}

// Under load every GPU can reach its power cap, so that one says nothing beyond the limit itself.
std::string throttling_in(const Document& document) {
  const Document& gpus = child(child(document, "conditions"), "gpus");
  std::set<std::string> reasons;
  size_t throttled = 0;
  for (const Document& gpu : gpus.items) {
    std::set<std::string> own;
    for (const Document& reason : child(gpu, "throttle_reasons").items) own.insert(sanitize(reason.text, 64));
    own.erase(std::string(kIdleReason));
    own.erase("sw_power_cap");
    throttled += own.empty() ? 0 : 1;
    reasons.merge(own);
  }
  if (gpus.items.empty()) return "";
  if (reasons.empty()) return "absent";
  return fmt::format("{} on {} of the GPUs", describe_throttle_reasons({reasons.begin(), reasons.end()}), throttled);
}

std::string answering_gpus_in(const Document& document) {
  const size_t count = child(child(document, "conditions"), "gpus").items.size();
  return count == 0 ? "" : std::to_string(count);
}

// The highest clock that the slowest GPU reached. Without a command it was idle, and its clock says nothing.
std::optional<double> working_clock_in(const Document& document) {
  const Document& conditions = child(document, "conditions");
  if (child(conditions, "command").items.empty()) return std::nullopt;
  std::optional<double> lowest;
  for (const Document& gpu : child(conditions, "gpus").items) {
    std::string_view text = child(gpu, "highest_sm_clock_mhz").text;
    if (const auto clock = consume_decimal(text)) lowest = std::min(*clock, lowest.value_or(*clock));
  }
  return lowest;
}

// By name; a value is empty if it was not recorded.
std::vector<std::pair<const char*, std::string>> conditions_in(const Document& document) {
  const Profile profile = read_profile(document).value_or(Profile());
  return {{"the power limit", power_limits_in(document, profile)},
          {"the power mode", profile.power_mode},
          {"throttling", throttling_in(document)},
          {"the model", profile.device_name},
          {"the number of GPUs", with_unit(profile.gpu_count, "")},
          {"the number of GPUs that answered", answering_gpus_in(document)},
          {"the memory", with_unit(profile.memory_mib, " MiB")},
          {"the compute capability", profile.compute_capability},
          {"the driver", profile.driver_version}};
}

}  // namespace

ProfileDifference compare_profiles(const Document& from, const Document& to) {
  const auto earlier = conditions_in(from);
  const auto later = conditions_in(to);
  ProfileDifference difference;
  for (size_t i = 0; i < earlier.size(); ++i) {
    const auto& [name, value] = earlier[i];
    if (value == later[i].second) continue;
    if (value.empty() || later[i].second.empty()) {
      difference.unknown.emplace_back(name);
    } else {
      difference.differences.push_back({name, value, later[i].second});
    }
  }
  constexpr double kLeastEqualShare = 0.9;
  const auto clock = working_clock_in(from);
  const auto later_clock = working_clock_in(to);
  if (clock && later_clock && std::min(*clock, *later_clock) < kLeastEqualShare * std::max(*clock, *later_clock))
    difference.differences.push_back(
        {"the slowest GPU's clock", with_unit(clock, " MHz"), with_unit(later_clock, " MHz")});
  const bool records_nothing = std::ranges::all_of(earlier, [](const auto& one) { return one.second.empty(); });
  if (records_nothing && difference.unknown.empty()) difference.unknown.emplace_back("any condition");
  difference.comparable = difference.differences.empty() && difference.unknown.empty();
  return difference;
}

}  // namespace gpuwitness::tools
