#pragma once

#include <map>
#include <optional>
#include <string>

#include "model.h"

namespace gpuwitness::sim {

// How often each thing happened, to show that the histories are not idle.
using Tally = std::map<std::string, uint64_t, std::less<>>;

// Lives through one history. With `story`, it also tells each step there.
std::optional<Violation> live(uint64_t seed, Tally& tally, std::string* story = nullptr);

// The same for a history of one GPU's alerts, in the agent and the gateway.
std::optional<Violation> live_alerts(uint64_t seed, Tally& tally, std::string* story = nullptr);

// Throws a Violation unless metrics, JSON, the CLI, the device plugin, the node's conditions and Slurm's reason all
// say what `report` says.
void check_views(const Report& report);

// Throws a Violation unless an agent that has lost its ledger and the log keeps the same GPUs out of service as
// `before`, from the Node's conditions alone.
void check_lost_state(World world, const Report& before);

// A busy month of one node with the real ledger and outbox in `folder`. It prints memory and size after each day.
Result<> live_a_month(const std::string& folder);

}  // namespace gpuwitness::sim
