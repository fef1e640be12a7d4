// What a check of the fabric or the host is: a function from a HostView to Rulings, and one row in model/checks.inc.
#pragma once

#include "health/condition.h"

namespace gpuwitness::health {

constexpr double kGib = 1 << 30;

// A check's verdict on one of its subjects, such as one disk.
struct Ruling {
  ConditionKey condition;
  Verdict verdict;
};
// Nothing where the check cannot read what it needs.
using Rulings = std::optional<std::vector<Ruling>>;

// A counter is judged by how fast it rises, since old errors say nothing about now.
struct RiseLimit {
  double count;       // it has risen too fast with this many ...
  Duration within;    // ... in this time
  Duration held_for;  // and that holds for this long afterwards
};

// One observation of the host, as one check sees it. The check can change nothing but its own memory.
class HostView {
 public:
  HostView(Context& context, const HostSnapshot& snapshot, const BmcSnapshot* bmc_snapshot, Check its_check)
      : state(context.state),
        settings(context.settings),
        host(snapshot),
        bmc(bmc_snapshot),
        check(its_check),
        now(context.now),
        stored_(context.state.host),
        memory_(context.state.live.host_memory) {}

  // While the driver is away, as in an upgrade, so is all that comes with it.
  bool driver_is_up() const { return state.live.driver_answers && !state.live.paused; }

  // What the check has seen at work, and so expects. The ledger stores it, until set-healthy accepts the loss.
  std::vector<Expected> all_expected() const;
  bool expects(const std::optional<Pci>& pci, std::string_view subject) const;
  Expected& expect(const std::optional<Pci>& pci, const std::string& subject);
  void forget(const Expected& expected);

  // Turns a fault that an operator has accepted into no fault.
  Verdict unless_accepted(const ConditionKey& condition, Verdict verdict);

  // Names one of a subject's counters.
  std::string counter_key(const std::optional<Pci>& pci, std::string_view subject, std::string_view counter) const;
  // Takes in a counter's latest value.
  void record_count(const std::string& key, double value, const RiseLimit& limit);
  // Likewise, for a counter that is stuck at its highest value and so cannot show that things are quiet.
  void record_saturated_count(const std::string& key, double value, const RiseLimit& limit);
  // Whether that counter has risen too fast lately. Only record_count() ends this, so it stays true for a counter that
  // can no longer be read.
  bool has_risen(const std::string& key) const { return stored_.risen_at.contains(key); }

  // Anything else that the check remembers, until the agent restarts.
  template <class T>
  T& memory() {
    return memory_.get<T>();
  }

  const State& state;
  const Settings& settings;
  const HostSnapshot& host;
  const BmcSnapshot* const bmc;  // only for the check of the BMC, which is read at its own pace
  const Check check;
  const Moment now;

 private:
  State::Host& stored_;
  CheckMemory& memory_;
};

// Forgets what is stored about the subject of a check's incident, and notes that its reason was accepted.
void accept_subject(State::Host& stored, Check check, const std::optional<Pci>& pci, std::string_view subject,
                    const std::string& reason);

#define HOST_CHECK(enumerator, name, function, ...) Rulings function(HostView& view);
#include "model/checks.inc"
#undef HOST_CHECK

}  // namespace gpuwitness::health
