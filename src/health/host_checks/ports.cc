// InfiniBand and RoCE ports are judged against what they have shown, since many are left uncabled.
#include <algorithm>

#include "base/text.h"
#include "health/host_checks/adapters.h"

namespace gpuwitness::health {
namespace {

constexpr RiseLimit kFlapLimit{3, 1h, 1h};
constexpr RiseLimit kErrorLimit{100, 1h, 1h};
constexpr double kMaxTimesDowned = 255;  // the port's counter stops there

// What this check has seen of one port since the agent started.
struct PortHistory {
  enum class Link : uint8_t { kNeverUp, kUp, kDown };

  Link link = Link::kNeverUp;
  double times_seen_down = 0;  // a RoCE port's own counter stays at zero
};

struct PortHistories {
  std::map<std::pair<std::optional<Pci>, std::string>, PortHistory> by_port;
};

// An adapter's name passes to the next when it disappears, so its address is used where there is one.
std::string subject_of(const Port& port) {
  return fmt::format("{}port {}", port.pci ? "" : port.device + " ", port.number);
}

std::string label_of(const Port& port) { return fmt::format("{}/{}", port.device, port.number); }

PortHistory& history_of(HostView& view, const Expected& known) {
  return view.memory<PortHistories>().by_port[{known.pci, known.subject}];
}

void record_port_counter(HostView& view, const std::string& key, std::optional<double> value, bool is_saturated,
                         const RiseLimit& limit) {
  if (!value) return;
  if (is_saturated) return view.record_saturated_count(key, *value, limit);
  view.record_count(key, *value, limit);
}

// Here and below, `port` is null if its adapter is gone from sysfs.
void update_port(HostView& view, const Expected& known, const Port* port) {
  PortHistory& history = history_of(view, known);
  if (port != nullptr && port->up()) {
    history.link = PortHistory::Link::kUp;
  } else if (history.link == PortHistory::Link::kUp) {
    history.link = PortHistory::Link::kDown;
    ++history.times_seen_down;
  }
  view.record_count(view.counter_key(known.pci, known.subject, "seen"), history.times_seen_down, kFlapLimit);
  if (port == nullptr) return;
  record_port_counter(view, view.counter_key(known.pci, known.subject, "downed"), port->times_downed,
                      port->times_downed == kMaxTimesDowned, kFlapLimit);
  record_port_counter(view, view.counter_key(known.pci, known.subject, "errors"), port->errors, port->errors_stopped,
                      kErrorLimit);
}

Fault port_fault(const Expected& known, catalog::Reason reason, std::string evidence) {
  return {.reason = reason,
          .arguments = {{"port", known.label}},
          .action = Action::kInspectHardware,
          .evidence = std::move(evidence)};
}

// Nothing if the port is up, and no slower than it has been.
std::optional<Fault> link_fault(const Expected& known, const Port* port) {
  if (port == nullptr) return port_fault(known, "port_down", "its adapter is gone from sysfs");
  if (!port->up())
    return port_fault(known, "port_down", fmt::format("its state is {} ({})", port->state, port->physical_state));
  if (port->rate_gbps && *port->rate_gbps < known.best)
    return port_fault(known, "port_slow", fmt::format("{} Gb/s, and was {}", *port->rate_gbps, known.best));
  return std::nullopt;
}

Verdict judge_port(HostView& view, const Expected& known, const Port* port) {
  const auto has_risen = [&](std::string_view counter) {
    return view.has_risen(view.counter_key(known.pci, known.subject, counter));
  };
  if (has_risen("seen") || has_risen("downed"))
    return Verdict::fault(port_fault(known, "port_flaps", "it went down at least three times within an hour"));
  if (std::optional<Fault> fault = link_fault(known, port)) {
    fault->debounce = true;
    // Links train for minutes after a boot.
    if (history_of(view, known).link == PortHistory::Link::kNeverUp) fault->pending_for = view.settings.grace_period;
    return Verdict::fault(std::move(*fault));
  }
  if (has_risen("errors"))
    return Verdict::fault(
        port_fault(known, "port_errors", "at least 100 symbol, receive or link errors within an hour"));
  const bool rate_is_unread = !port->rate_gbps && known.best > 0;
  return rate_is_unread ? Verdict::no_evidence() : Verdict::clear();
}

// When the bus is numbered anew, a port comes back under its name at a new address. Its old address is then forgotten.
void forget_old_address(HostView& view, const Port& port, std::vector<Ruling>& rulings) {
  for (const Expected& old : view.all_expected()) {
    const bool address_is_in_use = std::ranges::count(view.host.ports, old.pci, &Port::pci) > 0;
    if (old.label != label_of(port) || address_is_in_use) continue;
    view.forget(old);
    rulings.push_back({{Kind::kInfiniband, old.pci, old.subject}, Verdict::clear()});
  }
}

const Port* find_port(const std::vector<Port>& ports, const Expected& known) {
  const auto found = std::ranges::find_if(
      ports, [&](const Port& port) { return port.pci == known.pci && subject_of(port) == known.subject; });
  return found == ports.end() ? nullptr : &*found;
}

}  // namespace

Rulings judge_ports(HostView& view) {
  std::vector<Ruling> rulings;
  for (const Port& port : view.host.ports) {
    if (!port.up()) continue;
    if (!view.expects(port.pci, subject_of(port))) forget_old_address(view, port, rulings);
    Expected& known = view.expect(port.pci, subject_of(port));
    known.label = label_of(port);
    known.best = std::max(known.best, port.rate_gbps.value_or(0));
    judge_adapter(view, port, subject_of(port), label_of(port), rulings);
  }
  for (const Expected& known : view.all_expected()) {
    if (is_adapter_subject(known.subject)) continue;
    const Port* port = find_port(view.host.ports, known);
    const bool is_unread = port != nullptr && port->state.empty();
    if (is_unread) continue;
    update_port(view, known, port);
    rulings.push_back({{Kind::kInfiniband, known.pci, known.subject}, judge_port(view, known, port)});
  }
  return rulings;
}

}  // namespace gpuwitness::health
