#include <filesystem>

#include "alerting/alert_tracker.h"
#include "apps/agent/view_builder.h"
#include "ledger/ledger.h"
#include "platform/os/files.h"
#include "simulation.h"
#include "witness.h"

namespace gpuwitness::sim {
namespace {

constexpr Duration kInterval = 15s;
constexpr int kRoundsADay = 24h / kInterval;

// Each day has some 50 failures, 3,000 other lines and 3,000 changes, so every list is full within twelve days.
void happen(World& world, Dice& dice, int round) {
  // In bursts, as each round that changes the state costs a write of all of it.
  if (round % 120 == 1) {
    for (int one = 0; one < 8; ++one) world.reset(one);
  }
  if (round % 15 == 0) world.sm_clock = world.sm_clock > 1000 ? 345 : 1980;
  if (round % 120 != 0) return;
  for (int line = 0; line < 60; ++line)
    world.log_xid(Claim::kNothing, dice.below(8), 13, fmt::format("pid={0}, name=job{0}, Ch 8", world.step));
  world.fail(dice.below(8), Ailment::kNeedsReset, false);
}

uint64_t size_of(const std::string& folder) {
  uint64_t bytes = 0;
  for (const auto& file : std::filesystem::directory_iterator(folder)) bytes += file.file_size();
  return bytes;
}

}  // namespace

Result<> live_a_month(const std::string& folder) {
  auto opened = ledger::Ledger::open(folder, "");
  if (!opened) return propagate(opened);
  const auto outbox = alerting::Store::open(os::join_path(folder, "outbox.db"));
  if (!outbox) return propagate(outbox);
  Dice dice(1);
  World world(8, dice);
  Witness agent(world);
  agent::ViewBuilder views({}, {}, 4 * kInterval);
  alerting::AlertTracker tracker({}, 30min);

  for (int round = 1; round <= 30 * kRoundsADay; ++round) {
    world.pass(kInterval);
    happen(world, dice, round);
    std::ignore = agent.take(world.probe());
    agent.read(world.entries.size());
    agent.reach_end(world.now.uptime);
    world.entries.clear();  // or the world's own memory would be measured
    agent.position = 0;

    health::Changes changes = std::exchange(agent.changes, {});
    const outputs::View view = views.update(agent.report(), changes, world.now.uptime);
    const History past{std::move(changes.closed), std::move(changes.events), std::move(changes.readings)};
    const auto stored = opened->ledger.store({agent.state, {}, past}).and_then([&] {
      return (*outbox)->write(tracker.evaluate(*view.report, *view.closed, world.now.wall).edits);
    });
    if (!stored) return stored;
    if (round % kRoundsADay != 0) continue;
    const std::string status = os::read_value("/proc/self/status").value_or("");
    fmt::print("day {}: {} KiB of memory, {} KiB on disk, {} incidents\n", round / kRoundsADay,
               trim(before(after(status, "RssAnon:"), "kB")), size_of(folder) >> 10, agent.state.incidents_opened);
  }
  return {};
}

}  // namespace gpuwitness::sim
