#include "apps/gateway/alerts/evidence.h"

#include <algorithm>

#include "apps/gateway/alerts/node_incidents.h"
#include "apps/gateway/prometheus/incident_series.h"
#include "base/text.h"
#include "catalog/catalog.h"

namespace gpuwitness::gateway {
namespace {

using alerting::Evidence;
using alerting::Finding;
using alerting::NotificationType;

constexpr size_t kMaxWitnesses = 8;
// GpuAgentSilent starts ten minutes after its node's last sample. For a healthy node, it ends about 95 minutes later.
constexpr Duration kSilentAlertStartsWithin = 15min;
constexpr Duration kRulesLearnOfRetirementWithin = 5min;
constexpr Duration kScaledDownAfter = 85min;

const Namesakes& namesakes_of(const std::map<std::string, Namesakes>& nodes, const std::string& name) {
  static const Namesakes kNone;
  const auto found = nodes.find(name);
  return found == nodes.end() ? kNone : found->second;
}

// While its name is its own, a machine may come back with other GPUs.
bool can_speak_for(const Machine& machine, const Machine& witness, const TrackedAlert& tracked) {
  return tracked.name_is_shared ? machine.may_be(witness) : machine.cluster == witness.cluster;
}

// The machines whose series count for the alert.
Selection machines_of(const TrackedAlert& tracked, const std::map<std::string, Namesakes>& nodes) {
  Selection selection = Selection::in_cluster(namesakes_of(nodes, tracked.alert.node), tracked.alert.cluster);
  if (tracked.witnesses.empty()) return selection;
  std::erase_if(selection.machines, [&](const MachineSeries* one) {
    return std::ranges::none_of(tracked.witnesses,
                                [&](const Machine& witness) { return can_speak_for(one->machine, witness, tracked); });
  });
  return selection;
}

// An alert in dcgm-exporter's or gpud's labels may call the node by another name than its agent does. It is traced
// once, and only if its GPU has stayed in one node: a card that moves does not take its alert along.
void trace_to_agent(TrackedAlert& tracked, const SortedFacts& facts) {
  Alert& alert = tracked.alert;
  if (!needs_tracing(tracked) || facts.current.contains(alert.node)) return;
  std::vector<std::string> nodes;
  for (const auto& [node, namesakes] : facts.traced) {
    for (const MachineSeries& one : namesakes) {
      const bool has_it = std::ranges::count(one.machine.uuids, alert.subject.uuid) > 0;
      if (has_it && is_compatible(one.machine.cluster, alert.cluster)) nodes.push_back(node);
    }
  }
  if (nodes.size() == 1) alert.node = nodes.front();
}

// Gives the subject the address, number and UUID under which the agent reports it.
void complete_subject(alerting::Subject& subject, const Selection& agent) {
  if (subject.is_node()) return;
  for (const Sample* sample : agent.series("gpuwitness_gpu_info")) {
    const alerting::Subject gpu = subject_of(*sample);
    if (!subject.same_gpu(gpu)) continue;
    subject = gpu;
    return;
  }
}

bool is_of_subject(const Sample& sample, const alerting::Subject& subject) {
  const auto pci = parse_pci(sample.label({"pci"}));
  return subject.is_node() ? !pci : pci && pci == subject.pci;
}

std::string_view health_metric_of(const alerting::Subject& subject) {
  return subject.is_node() ? "gpuwitness_node_health" : "gpuwitness_gpu_health";
}

// The worst that any of the subject's series shows, as in the rules. Healthy if there is none.
Health worst_health(const Selection& agent, const alerting::Subject& subject) {
  Health worst = Health::kHealthy;
  for (const Sample* sample : agent.series(health_metric_of(subject))) {
    if (is_of_subject(*sample, subject) && sample->value != 0)
      worst = std::max(worst, sample->value == 1 ? Health::kDegraded : Health::kUnhealthy);
  }
  return worst;
}

bool was_sampled_since(const MachineSeries& one, const alerting::Subject& subject, Time since) {
  const Selection machine{{&one}};
  const auto times = machine.series(kSampledAt);
  return std::ranges::any_of(machine.series(health_metric_of(subject)), [&](const Sample* health) {
    return is_of_subject(*health, subject) && std::ranges::any_of(times, [&](const Sample* time) {
             return is_of_subject(*time, subject) && time->label({"instance"}) == health->label({"instance"}) &&
                    from_unix(time->value) >= since;
           });
  });
}

// Whether each machine that has shown the fault has a sample from after the alert's start.
bool has_new_samples(const TrackedAlert& tracked, const Selection& agent) {
  const Time since = std::max({tracked.state.since, tracked.latest_start, tracked.alert.starts});
  const auto has_one_from = [&](const Machine* witness) {
    return std::ranges::any_of(agent.machines, [&](const MachineSeries* one) {
      return (witness == nullptr || can_speak_for(one->machine, *witness, tracked)) &&
             was_sampled_since(*one, tracked.alert.subject, since);
    });
  };
  return has_one_from(nullptr) &&
         std::ranges::all_of(tracked.witnesses, [&](const Machine& witness) { return has_one_from(&witness); });
}

// A namesake's milder trouble is not what the alert is about.
bool shows_the_fault(const MachineSeries& one, const TrackedAlert& tracked) {
  return worst_health({{&one}}, tracked.alert.subject) >= std::max(tracked.state.severity, tracked.firing_severity());
}

// An alert can have more or fewer cluster labels than its machine. But once a machine with just the alert's labels has
// shown the fault, those with other labels are other nodes.
Selection candidates_for(const TrackedAlert& tracked, const SortedFacts& facts) {
  const Cluster& cluster = tracked.alert.cluster;
  Selection all = Selection::in_cluster(namesakes_of(facts.current, tracked.alert.node), cluster);
  const bool is_placed = std::ranges::count(tracked.witnesses, cluster, &Machine::cluster) > 0 ||
                         std::ranges::any_of(all.machines, [&](const MachineSeries* one) {
                           return one->machine.cluster == cluster && shows_the_fault(*one, tracked);
                         });
  if (is_placed) std::erase_if(all.machines, [&](const MachineSeries* one) { return one->machine.cluster != cluster; });
  return all;
}

void note_witnesses(TrackedAlert& tracked, const SortedFacts& facts) {
  const Selection all = candidates_for(tracked, facts);
  if (all.machines.size() > 1) tracked.name_is_shared = true;
  for (const MachineSeries* one : all.machines) {
    if (!shows_the_fault(*one, tracked)) continue;
    const auto known = std::ranges::find_if(
        tracked.witnesses, [&](const Machine& witness) { return can_speak_for(one->machine, witness, tracked); });
    if (known != tracked.witnesses.end()) {
      *known = one->machine;
    } else if (tracked.witnesses.size() < kMaxWitnesses) {
      tracked.witnesses.push_back(one->machine);
    }
  }
}

Finding finding_of(Coverage coverage, bool is_found) {
  if (coverage == Coverage::kFailed) return Finding::kFailed;
  if (coverage == Coverage::kPartial) return Finding::kPartial;
  return is_found ? Finding::kFound : Finding::kNothing;
}

// The subject's open incidents, or else what the alert's own labels say.
std::vector<Incident> incidents_behind(const Alert& alert, const std::vector<Incident>& of_node) {
  std::vector<Incident> incidents;
  std::ranges::copy_if(of_node, std::back_inserter(incidents),
                       [&](const Incident& incident) { return is_about(incident, alert.subject); });
  // Another source's Xid is real whatever the agent knows, and whatever is being rehearsed.
  if (alert.xid && std::ranges::count(incidents, alert.xid, &Incident::code) == 0) {
    std::erase_if(incidents, [](const Incident& incident) { return incident.drill; });
    incidents.insert(incidents.begin(), {.code = alert.xid,
                                         .index = alert.subject.index,
                                         .pci = alert.subject.pci,
                                         .severity = alert.severity,
                                         .action = catalog::classify({.code = alert.xid}).action});
  }
  for (Incident& incident : incidents) {
    if (incident.opened == Time()) incident.opened = incident.last_seen = alert.starts;
  }
  return incidents;
}

// While the node is silent, the incidents that were last known stay.
void add_open_incidents(TrackedAlert& tracked, const Circumstances& circumstances, Examination& found) {
  Evidence& evidence = found.evidence;
  const bool is_agents_rule = basis_of(tracked.alert) == Basis::kAgentHealth;
  std::vector<Incident> open = incidents_behind(tracked.alert, found.node_incidents);
  const alerting::Urgency urgency = alerting::urgency_of(open);
  const bool explains_the_rule = !open.empty() && (!is_agents_rule || urgency.severity >= evidence.alerted);
  if (explains_the_rule) {
    // A heavier remedy waits for a notification that is due anyway, as the alert may be silenced. Only the first
    // details are a reason for one.
    const bool may_tell_action = tracked.incidents.empty() || urgency.severity != tracked.state.severity ||
                                 is_reminder_due(tracked, circumstances.repeat, circumstances.now);
    if (may_tell_action || !tracked.state.was_notified()) evidence.action = urgency.action;
    evidence.is_drill = urgency.is_drill && (is_agents_rule || tracked.alert.drill);
    for (const Incident& incident : open) tracked.state.since = std::min(tracked.state.since, incident.opened);
    tracked.incidents = std::move(open);
    tracked.replay = std::ranges::any_of(found.agent.series("gpuwitness_replay"),
                                         [](const Sample* sample) { return sample->value == 1; });
  }
  evidence.open = tracked.incidents;
}

void add_closings(const TrackedAlert& tracked, const SortedFacts& facts, Examination& found) {
  Evidence& evidence = found.evidence;
  if (!facts.history_coverage || evidence.finding != Finding::kFound) return;
  evidence.finding = finding_of(*facts.history_coverage, true);
  const PastFault fault{tracked.alert.subject, tracked.evidence_needed_since(),
                        basis_of(tracked.alert) == Basis::kAgentHealth, tracked.incidents};
  // A healthy subject has none open, whatever the series of a restarted pod still say.
  const std::vector<Incident> open =
      evidence.observed == Health::kHealthy ? std::vector<Incident>() : found.node_incidents;
  evidence.closings = closings_of(fault, machines_of(tracked, facts.history), open);
}

// A fault can last longer than a look back reaches, so a close on trust is noted while the agent shows it.
void note_closes_on_trust(TrackedAlert& tracked, const Selection& agent) {
  const PastFault fault{tracked.alert.subject, tracked.evidence_needed_since(), false};
  std::vector<Incident> records = closings_of(fault, agent, {}).recorded;
  std::erase_if(records, [&](const Incident& record) { return record.closed < fault.began; });
  alerting::remember_unproven(tracked.state, {.recorded = std::move(records)});
}

void examine_health(TrackedAlert& tracked, const SortedFacts& facts, const Circumstances& circumstances,
                    Examination& found) {
  Evidence& evidence = found.evidence;
  const bool is_new = has_new_samples(tracked, found.agent);
  evidence.finding = finding_of(facts.current_coverage, is_new);
  evidence.observed = worst_health(found.agent, tracked.alert.subject);
  if (basis_of(tracked.alert) == Basis::kAgentHealth) {
    const bool is_checked = evidence.finding == Finding::kFound && tracked.state.phase != alerting::Phase::kPending;
    if (is_checked)
      std::erase_if(tracked.firing_rules, [&](const auto& rule) { return rule.second > evidence.observed; });
    evidence.alerted = tracked.firing_severity();
    evidence.is_behind = evidence.finding != Finding::kFailed && !is_new &&
                         evidence.observed < std::max(evidence.alerted, tracked.state.severity) &&
                         circumstances.now < tracked.latest_start + circumstances.store_lag;
  }
  // No sample can show yet what has happened since the latest start, so their lack is no loss of contact.
  if (evidence.finding == Finding::kNothing && circumstances.now < tracked.latest_start + circumstances.store_lag)
    evidence.patience.reset();
  found.node_incidents = open_incidents(found.agent);
  add_open_incidents(tracked, circumstances, found);
  evidence.has_unhealthy_gpu_behind_it =
      tracked.alert.subject.is_node() && std::ranges::any_of(found.agent.series("gpuwitness_gpu_health"),
                                                             [](const Sample* sample) { return sample->value == 2; });
  if (tracked.state.was_notified()) note_closes_on_trust(tracked, found.agent);
  add_closings(tracked, facts, found);
}

// Without an agent, the only sign of life is that the GPU's readings are there, and move.
void examine_readings(const Alert& alert, const SortedFacts& facts, Examination& found) {
  const auto has = [&](std::string_view metric) {
    return std::ranges::any_of(found.dcgm.series(metric), [&](const Sample* sample) {
      // A number passes to a neighbour when the GPU disappears, so it counts only where there is nothing else.
      return alert.subject.same_gpu(subject_of(*sample));
    });
  };
  const bool is_alive = has(kPowerMoves) && has("DCGM_FI_DEV_POWER_USAGE") && has("DCGM_FI_DEV_GPU_TEMP");
  found.evidence.finding = finding_of(std::min(facts.current_coverage, facts.dcgm_coverage), is_alive);
  found.evidence.closings.emplace();
  // That they move says nothing of an Xid or a failed remap.
  found.evidence.ends_as =
      basis_of(alert) == Basis::kDcgmReadings ? NotificationType::kRecovered : NotificationType::kClosed;
}

// Every running agent has gpuwitness_paused. The rule ends by itself for a node that was healthy, and stays away.
void examine_silence(TrackedAlert& tracked, const SortedFacts& facts, const Circumstances& circumstances,
                     Examination& found) {
  Evidence& evidence = found.evidence;
  evidence.finding = finding_of(facts.current_coverage, !found.agent.series("gpuwitness_paused").empty());
  evidence.ends_as = NotificationType::kContactBack;
  evidence.closings.emplace();
  if (tracked.state.was_notified()) evidence.patience.reset();
  // An agent with other labels may be a namesake, and does not outrank a rule that fires.
  const bool is_surely_back = std::ranges::any_of(
      found.agent.machines, [&](const MachineSeries* one) { return one->machine.cluster == tracked.alert.cluster; });
  if (evidence.finding == Finding::kFound && is_surely_back && tracked.state.phase != alerting::Phase::kPending) {
    tracked.firing_rules.clear();
    evidence.alerted = Health::kHealthy;
  }
  const bool has_stayed_away =
      evidence.finding == Finding::kNothing && circumstances.now - tracked.state.since >= kScaledDownAfter;
  if (has_stayed_away && tracked.firing_rules.empty() && !circumstances.node_is_broken)
    found.retirement = {.cause = alerting::Retirement::Cause::kScaledDown, .at = circumstances.now};
}

bool is_about_node(const TrackedAlert& tracked, const RetiredNode& retired) {
  if (retired.node != tracked.alert.node || !is_compatible(retired.cluster, tracked.alert.cluster)) return false;
  if (retired.cluster == tracked.alert.cluster) return true;
  // An operator's retirement is recorded under its alerts' own labels too. A renaming has only the agent's.
  if (tracked.witnesses.empty()) return retired.retirement.cause == alerting::Retirement::Cause::kRenamed;
  return std::ranges::all_of(tracked.witnesses,
                             [&](const Machine& witness) { return witness.cluster == retired.cluster; });
}

// How long after its cause an alert can start.
Duration delay_of(const Alert& alert) {
  if (basis_of(alert) == Basis::kAgentSilence) return kSilentAlertStartsWithin;
  return basis_of(alert) == Basis::kDcgmReadings ? kRulesLearnOfRetirementWithin : 0ms;
}

// A retirement ends what began before it, for as long as the node stays away.
bool is_ended_by(const RetiredNode& retired, const TrackedAlert& tracked, const Selection& agent) {
  const Duration allowance = delay_of(tracked.alert);
  const bool is_back = !agent.series("gpuwitness_paused").empty() || !agent.series("gpuwitness_gpu_health").empty();
  return is_about_node(tracked, retired) && tracked.latest_start <= retired.retirement.at + allowance && !is_back;
}

void add_retirement(const TrackedAlert& tracked, const SortedFacts& facts, const Circumstances& circumstances,
                    Examination& found) {
  if (basis_of(tracked.alert) == Basis::kNotHealth) return;
  // A node with only dcgm-exporter can be retired while it reports, for a GPU that was taken out. If the rule fires on
  // regardless, the exporter still shows the fault.
  const bool exporter_insists = !found.dcgm.machines.empty() && !tracked.firing_rules.empty();
  const auto [first, last] = circumstances.retired.equal_range(tracked.alert.node);
  for (const auto& [node, retired] : std::ranges::subrange(first, last)) {
    if (exporter_insists && circumstances.now - retired.retirement.at > kRulesLearnOfRetirementWithin) continue;
    if (is_ended_by(retired, tracked, found.agent)) found.retirement = retired.retirement;
  }
  // Where two machines shared the name, the one that was renamed may be the healthy one.
  if (facts.current_coverage != Coverage::kComplete || tracked.name_is_shared) return;
  for (const RetiredNode& renamed : facts.renamed) {
    if (is_ended_by(renamed, tracked, found.agent)) found.retirement = renamed.retirement;
  }
}

}  // namespace

SortedFacts::SortedFacts(Facts facts, const ClusterLabels& cluster_labels)
    : current_coverage(facts.current.coverage),
      dcgm_coverage(facts.dcgm.coverage),
      dcgm(by_node_name(std::move(facts.dcgm.samples), cluster_labels)),
      traced(by_node_name(std::move(facts.traced), cluster_labels)) {
  const auto is_renaming = [](const Sample& sample) { return sample.metric() == "gpuwitness_node_renamed"; };
  for (const Sample& sample : facts.current.samples) {
    if (!is_renaming(sample)) continue;
    renamed.push_back(
        {sample.label({"former_node"}),
         cluster_labels.of(sample.labels),
         {.cause = alerting::Retirement::Cause::kRenamed, .at = from_unix(sample.value), .new_name = sample.node()}});
  }
  std::erase_if(facts.current.samples, is_renaming);
  current = by_node_name(std::move(facts.current.samples), cluster_labels);
  if (facts.history) {
    history_coverage = facts.history->coverage;
    history = by_node_name(std::move(facts.history->samples), cluster_labels);
  }
  for (Sample& sample : facts.owners) owners[cluster_labels.of(sample.labels)].push_back(std::move(sample));
}

bool needs_tracing(const TrackedAlert& tracked) {
  return tracked.state.phase != alerting::Phase::kContactLost && tracked.state.notified_at == Time() &&
         basis_of(tracked.alert) != Basis::kAgentHealth && !tracked.alert.subject.uuid.empty();
}

bool is_reminder_due(const TrackedAlert& tracked, Duration repeat, Time now) {
  const alerting::AlertState& state = tracked.state;
  const bool reminds_by_itself = basis_of(tracked.alert) == Basis::kAgentHealth &&
                                 state.severity == Health::kUnhealthy && tracked.firing_severity() < state.severity &&
                                 !alerting::acknowledgement_of(tracked.incidents, now);
  return tracked.wants_reminder || (reminds_by_itself && now - state.notified_at >= repeat);
}

Examination examine(TrackedAlert& tracked, const SortedFacts& facts, const Circumstances& circumstances) {
  const Basis basis = basis_of(tracked.alert);
  Examination found{.evidence = {.alerted = tracked.firing_severity(),
                                 .action = tracked.state.action,
                                 .is_drill = tracked.alert.drill ? std::optional(true) : std::nullopt,
                                 .patience = circumstances.store_lag}};
  if (basis == Basis::kNotHealth) {
    // Its sender is believed, as its end says nothing of any GPU.
    found.evidence.finding = Finding::kFound;
    found.evidence.observed = found.evidence.alerted;
    found.evidence.ends_as = NotificationType::kEnded;
    found.evidence.closings.emplace();
  } else if (basis == Basis::kAgentSilence) {
    found.agent = machines_of(tracked, facts.current);
    examine_silence(tracked, facts, circumstances, found);
  } else {
    trace_to_agent(tracked, facts);
    if (!tracked.alert.subject.pci) complete_subject(tracked.alert.subject, machines_of(tracked, facts.current));
    note_witnesses(tracked, facts);
    found.agent = machines_of(tracked, facts.current);
    found.dcgm = Selection::in_cluster(namesakes_of(facts.dcgm, tracked.alert.node), tracked.alert.cluster);
    complete_subject(tracked.alert.subject, found.agent);
    examine_health(tracked, facts, circumstances, found);
    const bool rests_on_dcgm = basis == Basis::kDcgmReadings || basis == Basis::kDcgmFault;
    found.has_no_agent = rests_on_dcgm && found.agent.machines.empty() && tracked.witnesses.empty();
    if (found.has_no_agent) examine_readings(tracked.alert, facts, found);
  }
  add_retirement(tracked, facts, circumstances, found);
  found.evidence.is_retired = found.retirement.has_value();
  found.evidence.is_reminder_due = is_reminder_due(tracked, circumstances.repeat, circumstances.now);
  return found;
}

}  // namespace gpuwitness::gateway
