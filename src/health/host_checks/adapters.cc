#include "health/host_checks/adapters.h"

#include "base/text.h"
#include "catalog/slowness.h"

namespace gpuwitness::health {
namespace {

using catalog::Threshold;

constexpr const char* kGidSubject = " gid";
constexpr const char* kRateSubject = " rate";
constexpr const char* kSlowedSubject = " slowed rate";  // its `best` is the rate to which the port has fallen
constexpr const char* kLanesSubject = " lanes";
constexpr const char* kEfaSubject = " efa";

Fault adapter_fault(catalog::Reason reason, const std::string& label, std::string evidence) {
  return {.reason = reason,
          .arguments = {{"port", label}},
          .action = Action::kInspectHardware,
          .evidence = std::move(evidence),
          .debounce = true};
}

// The value that more than half of the identical active ports have at least. Some, as for storage, are slower by
// design.
double usual_among_peers(const HostView& view, const Port& port, std::optional<double> Port::* field) {
  std::vector<double> values;
  for (const Port& peer : view.host.ports) {
    const std::optional<double>& value = peer.*field;
    if (peer.up() && value && peer.board == port.board && peer.link_layer == port.link_layer) values.push_back(*value);
  }
  return values.empty() ? 0 : catalog::lower_median(std::move(values));
}

// A port is mended when it has what its peers had, and not when they are down or as bad.
Verdict judge_against(HostView& view, const Port& port, const std::string& subject, double own, double wanted,
                      Fault fault) {
  if (own < wanted) {
    view.expect(port.pci, subject).best = wanted;
    fault.can_be_accepted = true;
    return Verdict::fault(std::move(fault));
  }
  if (!view.expects(port.pci, subject)) return Verdict::clear();
  const Expected missed = view.expect(port.pci, subject);
  if (own < missed.best) return Verdict::unsettled();
  view.forget(missed);
  return Verdict::clear();
}

Verdict judge_rate(HostView& view, const Port& port, const std::string& subject, const std::string& label) {
  const auto share = view.settings.policy.thresholds.number(Threshold::kPortRate);
  if (!share) return Verdict::clear(ClosedBy::kOperator);
  if (!port.rate_gbps) return Verdict::no_evidence();
  // A port that is slower than it was has an incident for that. To accept that one is to accept the rate.
  const bool has_slowed = *port.rate_gbps < view.expect(port.pci, subject).best;
  if (has_slowed) {
    view.expect(port.pci, subject + kSlowedSubject).best = *port.rate_gbps;
    return Verdict::unsettled();
  }
  if (view.expects(port.pci, subject + kSlowedSubject)) {
    const Expected slowed = view.expect(port.pci, subject + kSlowedSubject);
    if (slowed.best == *port.rate_gbps) return Verdict::clear(ClosedBy::kOperator);
    view.forget(slowed);
  }
  const double usual = usual_among_peers(view, port, &Port::rate_gbps);
  return judge_against(view, port, subject + kRateSubject, *port.rate_gbps, *share * usual,
                       adapter_fault("port_slower_than_peers", label,
                                     fmt::format("{} Gb/s, and its peers have {}", *port.rate_gbps, usual)));
}

// A card may have more lanes than its slot. Where the slot's are not known, as in a virtual machine, its peers tell.
Verdict judge_lanes(HostView& view, const Port& port, const std::string& subject, const std::string& label) {
  const auto share = view.settings.policy.thresholds.number(Threshold::kAdapterPcieWidth);
  if (!share) return Verdict::clear(ClosedBy::kOperator);
  if (!port.pcie_width) return Verdict::no_evidence();
  const double possible = port.possible_pcie_width.value_or(usual_among_peers(view, port, &Port::pcie_width));
  return judge_against(view, port, subject + kLanesSubject, *port.pcie_width, *share * possible,
                       adapter_fault("adapter_pcie_narrow", label,
                                     fmt::format("the link is x{}, and could be x{}", *port.pcie_width, possible)));
}

// Many ports never have an address, so only a loss counts.
Verdict judge_gid(HostView& view, const Port& port, const std::string& subject, const std::string& label) {
  if (!port.gids) return Verdict::no_evidence();
  const std::vector<int>& routable = *port.gids;
  if (!view.expects(port.pci, subject + kGidSubject)) {
    if (!routable.empty()) view.expect(port.pci, subject + kGidSubject).best = routable[0];
    return Verdict::clear();
  }
  const auto known = static_cast<int>(view.expect(port.pci, subject + kGidSubject).best);
  if (std::ranges::count(routable, known) > 0) return Verdict::clear();
  Fault fault = routable.empty()
                    ? adapter_fault("gid_lost", label, fmt::format("it had one at index {}", known))
                    : adapter_fault("gid_moved", label, fmt::format("from index {} to {}", known, routable[0]));
  fault.action = Action::kNone;
  // Addresses are set some time after a boot.
  if (view.now.uptime < 2 * view.settings.grace_period) fault.pending_for = view.settings.grace_period;
  return Verdict::fault(std::move(fault));
}

Verdict judge_efa(HostView& view, const Port& port, const std::string& subject, const std::string& label) {
  const auto limit = view.settings.policy.thresholds.number(Threshold::kEfaErrors);
  if (!limit) return Verdict::clear(ClosedBy::kOperator);
  if (!port.efa_errors) return Verdict::no_evidence();
  const std::string key = view.counter_key(port.pci, subject + kEfaSubject, "errors");
  view.record_count(key, *port.efa_errors, {*limit, 1h, 1h});
  if (!view.has_risen(key)) return Verdict::clear();
  Fault fault = adapter_fault("efa_errors", label,
                              fmt::format("at least {} drops, timeouts or unresponsive peers within an hour", *limit));
  fault.debounce = false;
  return Verdict::fault(std::move(fault));
}

}  // namespace

bool is_adapter_subject(std::string_view subject) {
  return subject.ends_with(kGidSubject) || subject.ends_with(kRateSubject) || subject.ends_with(kLanesSubject);
}

void judge_adapter(HostView& view, const Port& port, const std::string& subject, const std::string& label,
                   std::vector<Ruling>& rulings) {
  const auto add = [&](const char* aspect, Verdict verdict) {
    rulings.push_back({{Kind::kInfiniband, port.pci, subject + aspect}, std::move(verdict)});
  };
  add(kRateSubject, judge_rate(view, port, subject, label));
  add(kLanesSubject, judge_lanes(view, port, subject, label));
  add(kGidSubject, judge_gid(view, port, subject, label));
  add(kEfaSubject, judge_efa(view, port, subject, label));
}

}  // namespace gpuwitness::health
