// gpuwitness_gpu_withdrawn exists only while a GPU is out of service, so four weeks of it are little to read.
#include <algorithm>

#include "apps/gateway/fleet.h"
#include "apps/gateway/prometheus.h"
#include "base/text.h"
#include "platform/os/clock.h"

namespace gpuwitness::gateway {
namespace {

constexpr Duration kLossesTimeout = 1min;

// "max by" lets a node that is scraped twice count once.
constexpr const char* kMinutes =
    "count_over_time((max by (node, pci, uuid, kind, code, model, driver) (gpuwitness_gpu_withdrawn))[28d:1m])";
// Its value names the time out of service, so each change is another one. A fault of the whole node is no
// notification's.
constexpr const char* kTimes =
    R"(changes((min by (node, pci, uuid) (gpuwitness_gpu_withdrawn{own="true"}))[28d:1m]) + 1)";

void add(std::vector<LostHours>& list, const std::string& name, double hours) {
  const auto found = std::ranges::find(list, name, &LostHours::name);
  (found != list.end() ? *found : list.emplace_back(LostHours{name})).gpu_hours += hours;
}

}  // namespace

Result<Losses> read_losses(const net::Url& prometheus) {
  const auto minutes = ask(prometheus, kMinutes, kLossesTimeout);
  const auto times = minutes ? ask(prometheus, kTimes, kLossesTimeout) : minutes;
  if (!times) return fail("Prometheus does not answer: {}", times.error().message);

  Losses losses{.at = os::now().wall};
  std::map<std::string, Offender> notifications;
  const auto notification = [&](const Sample& sample) -> Offender& {
    const Offender first{sample.label({"node"}), sample.label({"pci"}), sample.label({"uuid"})};
    return notifications.try_emplace(first.uuid.empty() ? first.node + " " + first.pci : first.uuid, first)
        .first->second;
  };
  for (const Sample& sample : *minutes) {
    const double hours = sample.value / 60;
    const FleetIncident cause{.kind = sample.label({"kind"}), .code = parse_integer<int>(sample.label({"code"}))};
    losses.gpu_hours += hours;
    add(losses.by_code, cause.title(), hours);
    add(losses.by_model, sample.label({"model"}), hours);
    add(losses.by_driver, sample.label({"driver"}), hours);
    notification(sample).gpu_hours += hours;
  }
  for (const Sample& sample : *times) notification(sample).times += static_cast<int>(sample.value);
  for (auto& [key, one] : notifications) {
    if (one.times > 1) losses.repeat_offenders.push_back(std::move(one));
  }
  for (auto* list : {&losses.by_code, &losses.by_model, &losses.by_driver})
    std::ranges::stable_sort(*list, std::greater(), &LostHours::gpu_hours);
  std::ranges::stable_sort(losses.repeat_offenders, std::greater(),
                           [](const Offender& one) { return std::pair(one.times, one.gpu_hours); });
  return losses;
}

}  // namespace gpuwitness::gateway
