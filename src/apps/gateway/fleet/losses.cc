#include "apps/gateway/fleet/losses.h"

#include "alerting/notification.h"

namespace gpuwitness::gateway {
namespace {

void add_hours(std::vector<LostHours>& list, const std::string& name, double hours) {
  auto entry = std::ranges::find(list, name, &LostHours::name);
  if (entry == list.end()) entry = list.insert(list.end(), LostHours{name});
  entry->gpu_hours += hours;
}

std::vector<Offender> repeat_offenders(const std::vector<const Outage*>& outages,
                                       const std::map<std::string, Outages::Place>& places) {
  std::map<std::string, std::pair<Offender, std::set<std::optional<Time>>>> gpus;  // with when their incidents opened
  for (const Outage* outage : outages) {
    const std::string& uuid = outage->gpu.uuid;
    const std::string slot = alerting::full_name(outage->cluster, outage->node) + " " + outage->gpu.pci;
    auto& [gpu, incidents] = gpus[uuid.empty() ? slot : uuid];
    if (outage->is_own_fault) incidents.insert(outage->cause.opened);
    const Outages::Place place =
        places.contains(uuid) ? places.at(uuid) : Outages::Place{outage->node, outage->cluster, outage->gpu.pci};
    gpu = {place.node,   place.pci, uuid, static_cast<int>(incidents.size()), gpu.gpu_hours + outage->gpu_hours,
           place.cluster};
  }
  std::vector<Offender> offenders;
  for (auto& [key, gpu] : gpus) {
    if (gpu.first.times > 1) offenders.push_back(std::move(gpu.first));
  }
  std::ranges::stable_sort(offenders, std::greater(),
                           [](const Offender& gpu) { return std::pair(gpu.times, gpu.gpu_hours); });
  return offenders;
}

}  // namespace

Result<Losses> sum_up(const Outages& outages, const Filter& filter, const Prometheus& prometheus) {
  const Filter states = filter.states();
  auto fleet = states.empty() ? Fleet() : read_fleet(prometheus, Detail::kOverview);
  if (!fleet) return propagate(fleet);
  keep_matching(*fleet, states);
  std::set<std::pair<std::string, std::string>> in_those_states;
  for (const FleetNode& node : fleet->nodes) in_those_states.emplace(node.cluster, node.node);

  Losses losses{.at = outages.at, .warning = outages.warning.empty() ? fleet->warning : outages.warning};
  const Filter descriptions = filter.descriptions();
  std::vector<const Outage*> counted;
  for (const Outage& outage : outages.all) {
    const FleetNode node{
        .node = outage.node, .gpus = {outage.gpu}, .incidents = {outage.cause}, .cluster = outage.cluster};
    const bool has_states = states.empty() || in_those_states.contains({outage.cluster, outage.node});
    if (!has_states || !descriptions.matches(node)) continue;
    counted.push_back(&outage);
    losses.gpu_hours += outage.gpu_hours;
    losses.off_gpu_hours += outage.off_gpu_hours;
    losses.drained_gpu_hours += outage.drained_gpu_hours;
    add_hours(losses.by_code, outage.cause.title(), outage.gpu_hours);
    add_hours(losses.by_model, outage.gpu.model, outage.gpu_hours);
    add_hours(losses.by_driver, outage.gpu.driver, outage.gpu_hours);
  }
  for (auto* list : {&losses.by_code, &losses.by_model, &losses.by_driver})
    std::ranges::stable_sort(*list, std::greater(), &LostHours::gpu_hours);
  losses.repeat_offenders = repeat_offenders(counted, outages.places);
  return losses;
}

}  // namespace gpuwitness::gateway
