// InfiniBand and RoCE ports are judged against what they have shown, since many are left uncabled.
#include <algorithm>

#include "health/host_checks/host_rules.h"

namespace gpuwitness::health {
namespace {

constexpr RiseLimit kFlapping{3, 1h, 1h};
constexpr RiseLimit kErrors{100, 1h, 1h};

// An adapter's name passes to the next when it disappears, so its address is used where there is one.
std::string subject_of(const Port& port) {
  return fmt::format("{}port {}", port.pci ? "" : port.device + " ", port.number);
}

Fault port_fault(std::string summary, std::string evidence, std::string closes_when) {
  return {.action = Action::kInspectHardware,
          .summary = std::move(summary),
          .evidence = std::move(evidence),
          .remedy = fmt::format("Check the cable, the transceivers and the switch's port. {}", kIfIntended),
          .closes_when = std::move(closes_when)};
}

Verdict judge_port(HostView& view, const Expected& known, const Port* port) {
  if (port != nullptr && port->state.empty()) return Verdict::no_evidence();
  const std::string key = memory_key(view.check, known.pci, known.subject);
  const std::string what = "The network port " + known.label;
  State::Live::PortHistory& history = view.state.live.ports[key];
  const bool up = port != nullptr && port->up();
  // A RoCE port's own counter stays at zero.
  if (std::exchange(history.was_up, up) && !up) ++history.seen_downs;
  history.has_been_up = history.has_been_up || up;
  const bool counted = view.has_risen(key + "/downed", port != nullptr ? port->times_downed : std::nullopt, kFlapping,
                                      port != nullptr && port->times_downed == 255);
  const bool flaps = view.has_risen(key + "/seen", history.seen_downs, kFlapping) || counted;
  const bool errs = view.has_risen(key + "/errors", port != nullptr ? port->errors : std::nullopt, kErrors,
                                   port != nullptr && port->errors_stopped);
  if (flaps) {
    return Verdict::fault(port_fault(what + " flaps", "it went down at least three times within an hour",
                                     "it is up, and has hardly gone down for an hour"));
  }
  if (!up || (port->rate_gbps && port->rate_gbps < known.best)) {
    Fault fault =
        up ? port_fault(what + " is slower than it was",
                        fmt::format("{} Gb/s, and was {}", *port->rate_gbps, known.best), "it has its former rate")
           : port_fault(what + " was up, and is down",
                        port == nullptr ? "its adapter is gone from sysfs"
                                        : fmt::format("its state is {} ({})", port->state, port->physical_state),
                        "the port is active");
    fault.debounce = true;
    if (!history.has_been_up) fault.pending_for = view.settings.grace_period;  // links train for minutes after a boot
    return Verdict::fault(std::move(fault));
  }
  if (errs) {
    return Verdict::fault(port_fault(what + " has rising errors",
                                     "at least 100 symbol, receive or link errors within an hour",
                                     "an hour passes with few errors"));
  }
  return port->rate_gbps || known.best == 0 ? Verdict::clear() : Verdict::no_evidence();
}

}  // namespace

Rulings judge_ports(HostView& view) {
  const auto& ports = view.host.ports;
  std::vector<Ruling> rulings;
  for (const Port& port : ports) {
    if (!port.up()) continue;
    const std::string label = fmt::format("{}/{}", port.device, port.number);
    // The bus was numbered anew: it is back under its name, at an address that is new.
    for (const Expected& old :
         view.expects(port.pci, subject_of(port)) == nullptr ? view.expected() : std::vector<Expected>()) {
      if (old.label != label || std::ranges::count(ports, old.pci, &Port::pci) > 0) continue;
      view.state.host.expected.erase(memory_key(view.check, old.pci, old.subject));
      rulings.push_back({Kind::kInfiniband, old.pci, old.subject, Verdict::clear()});
    }
    Expected& known = view.expect(port.pci, subject_of(port));
    known.label = label;
    known.best = std::max(known.best, port.rate_gbps.value_or(0));
  }
  for (const Expected& known : view.expected()) {
    const auto found = std::ranges::find_if(
        ports, [&](const Port& port) { return port.pci == known.pci && subject_of(port) == known.subject; });
    rulings.push_back({Kind::kInfiniband, known.pci, known.subject,
                       judge_port(view, known, found == ports.end() ? nullptr : &*found)});
  }
  return rulings;
}

}  // namespace gpuwitness::health
