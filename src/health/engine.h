// The one judge: facts go into a State, and a Report comes out of it. It does no I/O, never blocks and reads no clock,
// so the same facts at the same moments give the same report. Only one thread at a time may use a State.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "catalog/policy.h"
#include "health/state.h"
#include "model/facts.h"
#include "model/profile.h"
#include "model/report.h"

namespace gpuwitness::health {

struct Settings {
  std::string node;
  catalog::Policy policy;
  bool reads_log = true;
  bool probes_hardware = true;
  std::optional<Duration> expire_after;
  Duration frozen_after = 15min;
  std::optional<Profile> profile;
  bool requires_test = false;  // a repaired GPU stays out of service until it passes a load test
  bool may_lack_gpus = false;  // it runs on every node of a cluster, and must stay quiet on one without GPUs
  bool replay = false;
  bool explains_decisions = false;  // fill Changes::decisions
  std::set<Check> skipped;
  Duration grace_period = 5min;  // for services to start after a boot or an upgrade
};

// What facts changed, gathered over any number of calls.
struct Changes {
  std::vector<Incident> opened;
  std::vector<Incident> closed;
  std::vector<EventRecord> events;  // thinned out in a storm; the counts in the state stay exact
  std::vector<Change> readings;
  std::vector<std::string> decisions;  // why each decision was taken, for the debug log
  bool wants_observation = false;
};

// Takes one fact into the state. For an operator's command or a notice it gives the incidents concerned, or why it was
// refused. No other fact can fail.
Result<CommandReply> apply(State& state, const Settings& settings, const Fact& fact, Moment now, Changes& changes);

// Whether a check has found a fault that opens an incident only if the next observations show it too.
bool has_suspicion(const State& state);

// How long until time alone can end something, so that a Tick is due; nothing if it cannot.
std::optional<Duration> time_to_next_deadline(const State& state, const Settings& settings, Moment now);

Report make_report(const State& state, const Settings& settings, Moment now);

}  // namespace gpuwitness::health
