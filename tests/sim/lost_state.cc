// What happens if the ledger and the kernel log are both lost now, and only the Node's conditions are left. It plays
// that out on a copy of the world.
#include "outputs/node_conditions/announcements.h"
#include "simulation.h"
#include "witness.h"

namespace gpuwitness::sim {
namespace {

void look(World& world, Witness& agent) {
  world.pass();
  std::ignore = agent.take(world.probe());
  agent.read(world.entries.size());
  agent.reach_end(world.now.uptime);
}

}  // namespace

void check_lost_state(World world, const Report& before) {
  world.ring_starts = world.entries.size();
  Witness agent(world);
  agent.lose_ledger();
  agent.restart();
  look(world, agent);
  InheritedFaults faults;
  for (const node_conditions::Condition& condition : node_conditions::conditions_of(before)) {
    if (auto fault = node_conditions::inherited_fault(condition, true, agent.report())) faults.all.push_back(*fault);
  }
  std::ignore = agent.take(faults);
  for (int looks = 0; looks < 3; ++looks) look(world, agent);

  const Report after = agent.report();
  for (const GpuReport& gpu : before.gpus) {
    const auto now = std::ranges::find(after.gpus, gpu.pci, &GpuReport::pci);
    if (!gpu.kept_out_by.empty() && (now == after.gpus.end() || now->in_service))
      throw Violation{kFalseRecovery, fmt::format("without the ledger, {} is back in service", gpu.pci.text())};
  }
  for (const Incident& incident : after.incidents) {
    const auto was = std::ranges::find(before.gpus, incident.pci, &GpuReport::pci);
    if (incident.kind == Kind::kInherited && was != before.gpus.end() && was->kept_out_by.empty())
      throw Violation{kFalseWithdrawal, fmt::format("{} inherits a fault that it never had", was->pci.text())};
  }
}

}  // namespace gpuwitness::sim
