// The GPU hours that the fleet lost in the last four weeks, and the GPUs that failed more than once.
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
// How often each GPU left service. The value is when its incident opened, so each change of it is one more time. A
// fault of the whole node counts against no GPU.
constexpr const char* kTimes =
    R"(changes((min by (node, pci, uuid) (gpuwitness_gpu_withdrawn{own="true"}))[28d:1m]) + 1)";

void add_hours(std::vector<LostHours>& list, const std::string& name, double hours) {
  auto entry = std::ranges::find(list, name, &LostHours::name);
  if (entry == list.end()) entry = list.insert(list.end(), LostHours{name});
  entry->gpu_hours += hours;
}

}  // namespace

Result<Losses> read_losses(const net::Url& prometheus) {
  const auto minutes = ask(prometheus, kMinutes, kLossesTimeout);
  const auto times = minutes ? ask(prometheus, kTimes, kLossesTimeout) : minutes;
  if (!times) return fail("Prometheus does not answer: {}", times.error().message);

  Losses losses{.at = os::now().wall};
  std::map<std::string, Offender> devices;  // by UUID, or without one by node and address
  const auto device_of = [&](const Sample& sample) -> Offender& {
    const Offender device{sample.label({"node"}), sample.label({"pci"}), sample.label({"uuid"})};
    const std::string key = device.uuid.empty() ? device.node + " " + device.pci : device.uuid;
    return devices.try_emplace(key, device).first->second;
  };
  for (const Sample& sample : *minutes) {
    const double hours = sample.value / 60;
    const FleetIncident cause{.kind = sample.label({"kind"}), .code = parse_integer<int>(sample.label({"code"}))};
    losses.gpu_hours += hours;
    add_hours(losses.by_code, cause.title(), hours);
    add_hours(losses.by_model, sample.label({"model"}), hours);
    add_hours(losses.by_driver, sample.label({"driver"}), hours);
    device_of(sample).gpu_hours += hours;
  }
  for (const Sample& sample : *times) device_of(sample).times += static_cast<int>(sample.value);
  for (auto& [key, device] : devices) {
    if (device.times > 1) losses.repeat_offenders.push_back(std::move(device));
  }
  for (auto* list : {&losses.by_code, &losses.by_model, &losses.by_driver})
    std::ranges::stable_sort(*list, std::greater(), &LostHours::gpu_hours);
  std::ranges::stable_sort(losses.repeat_offenders, std::greater(),
                           [](const Offender& device) { return std::pair(device.times, device.gpu_hours); });
  return losses;
}

}  // namespace gpuwitness::gateway
