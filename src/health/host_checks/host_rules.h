// One function per check of the fabric and the host.
#pragma once

#include "health/condition.h"

namespace gpuwitness::health {

constexpr double kGib = 1 << 30;

struct Ruling {
  Kind kind;
  std::optional<Pci> pci;
  std::string subject;
  Verdict verdict;
};
// Nothing where the check cannot read what it needs.
using Rulings = std::optional<std::vector<Ruling>>;

// Names an entry of State::Host.
inline std::string memory_key(Check check, const std::optional<Pci>& pci, std::string_view subject) {
  return fmt::format("{}|{}|{}", name(check), pci ? pci->text() : "", subject);
}

// A counter is judged by how fast it rises, since old errors say nothing of now.
struct RiseLimit {
  double count;
  Duration within;
  Duration held_for;
};

struct HostView {
  State& state;
  const Settings& settings;
  const HostSnapshot& host;
  Check check;
  Moment now;

  // Takes a counter's value, and tells whether it has passed the limit within the last `held_for`. One that cannot be
  // read, or has `stopped` at its highest value, is not quiet.
  bool has_risen(const std::string& key, std::optional<double> value, const RiseLimit& limit, bool stopped = false);
  // What this check has seen at work, and so expects.
  std::vector<Expected> expected() const;
  Expected& expect(const std::optional<Pci>& pci, const std::string& subject);
  const Expected* expects(const std::optional<Pci>& pci, std::string_view subject) const;
  // While the driver is away, as in an upgrade, so is all that comes with it.
  bool driver_is_up() const { return state.live.driver_answers && !state.live.paused; }
};

Rulings judge_switches(HostView& view);
Rulings judge_fabric_manager(HostView& view);
Rulings judge_pcie_errors(HostView& view);
Rulings judge_ports(HostView& view);
Rulings judge_parts(HostView& view);
Rulings judge_cpu(HostView& view);
Rulings judge_memory(HostView& view);
Rulings judge_open_files(HostView& view);
Rulings judge_disks(HostView& view);
Rulings judge_mounts(HostView& view);
Rulings judge_stuck_processes(HostView& view);

}  // namespace gpuwitness::health
