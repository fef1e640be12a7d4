// The JSON inside the ledger. Every later release must read it: add keys, and never rename or reuse one.
//
// The ledger spells a named state as several flags. So some functions here turn the state into its flags, list those,
// and, when they are reading, turn the flags back into the state.
#include "health/state_json.h"

#include "base/json_text.h"
#include "catalog/guess.h"
#include "catalog/wording.h"
#include "health/gpu_checks/check.h"
#include "model/json_fields.h"

namespace gpuwitness::health {
namespace {

template <class F>
constexpr bool kIsReading = std::is_same_v<F, FieldReader>;

Repair repair_from(std::optional<ClosedBy> by, Duration at, bool demand_observed) {
  if (by) return {Repair::Phase::kAwaitingAnswer, *by, at};
  return {.phase = demand_observed ? Repair::Phase::kResetDemanded : Repair::Phase::kAwaitingRepair, .at = at};
}

Grounds grounds_from(bool only_alerts, bool before_install) {
  if (only_alerts) return Grounds::kAlertOnly;
  return before_install ? Grounds::kOldLines : Grounds::kSufficient;
}

Contact contact_from(bool seen, bool answered, bool silent) {
  if (answered) return silent ? Contact::kSilent : Contact::kAnswering;
  return seen ? Contact::kSeen : Contact::kNotSeen;
}

Occupancy occupancy_from(bool retired, bool given_up) {
  if (given_up) return retired ? Occupancy::kGivenUp : Occupancy::kRefilled;
  return retired ? Occupancy::kRetired : Occupancy::kExpected;
}

// Formats 1 and 2 have no reasons. A condition gets its own from its check's next verdict.
void add_missing_reason(OpenIncident& incident) {
  if (!incident.reason.empty() || incident.closing == Closing::kCondition) return;
  const bool has_symptom = incident.symptom != Symptom::kNone;
  incident.reason = has_symptom ? name(incident.symptom) : catalog::guess_reason(incident).name();
  const bool was_escalated = incident.action == Action::kInspectHardware && incident.first_action != incident.action;
  if (was_escalated) incident.arguments[catalog::argument::kRecurred] = "true";
}

template <class F>
void stored_numbers(StoredNumbers& values, StoredNumber::Lifetime lifetime, F& f) {
  for (const GpuCheck* check : kGpuChecks) {
    for (const StoredNumber& number : check->stored) {
      if (number.lifetime != lifetime) continue;
      const auto found = values.find(number.key);
      std::optional<double> value = found == values.end() ? std::nullopt : std::optional(found->second);
      f(number.key, value);
      if (kIsReading<F> && value) values[number.key] = *value;
    }
  }
}

}  // namespace

template <class F>
void fields(OpenIncident& v, F& f) {
  std::optional<ClosedBy> repair = v.may_be_repaired() ? std::optional(v.repair.by) : std::nullopt;
  bool demand_observed = v.repair.phase == Repair::Phase::kResetDemanded;
  bool before_install = v.grounds == Grounds::kOldLines;
  bool only_alerts = v.grounds == Grounds::kAlertOnly;
  bool confirmed = v.identity == Identity::kConfirmed;
  fields(static_cast<Incident&>(v), f);
  f("closing", v.closing);
  f("first_action", v.first_action);
  f("symptom", v.symptom);
  f("boot", v.boot);
  f("repair", repair);
  f("repair_at", v.repair.at);
  f("kernel_time_us", v.kernel_time_us);
  f("quiet_since", v.quiet_since);
  f("drill_ends", v.drill_ends);
  f("demand_logged", v.demand_logged);
  f("demand_observed", demand_observed);
  f("before_install", before_install);
  f("card_confirmed", confirmed);
  f("rests_on", v.evidence_fields);
  f("only_alerts", only_alerts);
  f("switch_links", v.switch_links);
  f("notice_list", v.notice_list);
  f("stops_node", v.stops_node);
  f("acknowledged_severity", v.acknowledged_severity);
  f("acknowledged_action", v.acknowledged_action);
  if constexpr (kIsReading<F>) {
    v.repair = repair_from(repair, v.repair.at, demand_observed);
    v.grounds = grounds_from(only_alerts, before_install);
    v.identity = confirmed ? Identity::kConfirmed : Identity::kAssumed;
    add_missing_reason(v);
  }
}

template <class F>
void fields(Slot::ThisBoot& v, F& f) {
  bool seen = v.contact != Contact::kNotSeen;
  bool silent = v.contact == Contact::kSilent;
  bool answered = v.contact == Contact::kAnswering || silent;
  bool confirmed = v.identity == Identity::kConfirmed;
  f("seen", seen);
  f("answered", answered);
  f("silent", silent);
  f("nvidia_smi_index", v.nvidia_smi_index);
  f("card_confirmed", confirmed);
  f("logged_uuid", v.logged_uuid);
  f("recovery_demanded", v.recovery_demanded);
  f("given", v.given);
  stored_numbers(v.numbers, StoredNumber::Lifetime::kBoot, f);
  f("workloads", v.workloads);
  if constexpr (kIsReading<F>) {
    v.contact = contact_from(seen, answered, silent);
    v.identity = confirmed ? Identity::kConfirmed : Identity::kAssumed;
  }
}

template <class F>
void fields(Slot& v, F& f) {
  bool log_only = v.is_log_only();
  std::optional<Time> retired = v.is_retired() ? std::optional(v.retired_at) : std::nullopt;
  bool given_up = v.occupancy == Occupancy::kGivenUp || v.occupancy == Occupancy::kRefilled;
  f("pci", v.pci);
  f("index", v.index);
  f("uuid", v.uuid);
  f("model", v.model);
  f("serial", v.serial);
  f("log_only", log_only);
  f("seen_on_bus", v.seen_on_bus);
  f("passed_through", v.passed_through);
  f("retired", retired);
  f("given_up", given_up);
  f("gave_vitals", v.gave_vitals);
  f("modes", v.modes);
  stored_numbers(v.numbers, StoredNumber::Lifetime::kDevice, f);
  f("layout", v.layout);
  f("bridges", v.bridges);
  f("this_boot", v.this_boot);
  if constexpr (kIsReading<F>) {
    v.discovery = log_only ? Discovery::kKernelLogOnly : Discovery::kHardware;
    v.occupancy = occupancy_from(retired.has_value(), given_up);
    v.retired_at = retired.value_or(Time());
  }
}

template <class F>
void fields(Refusal& v, F& f) {
  f("symptom", v.symptom);
  f("line", v.line);
  f("origin", v.origin);
  f("at", v.at);
  f("before_install", v.before_install);
}

template <class F>
void fields(SettledLine& v, F& f) {
  f("kernel_time_us", v.kernel_time_us);
  f("at", v.at);
}

template <class F>
void fields(PastFault& v, F& f) {
  fields(v.key, f);
  f("uuid", v.uuid);
  f("boot", v.boot);
  f("at", v.at);
}

template <class F>
void fields(Tally::Step& v, F& f) {
  f("at", v.at);
  f("count", v.count);
  f("by", v.by);
}

template <class F>
void fields(Tally& v, F& f) {
  f("last", v.last);
  f("steps", v.steps);
}

template <class F>
void fields(DeviceRecord& v, F& f) {
  fields(static_cast<GpuDevice&>(v), f);
  f("tallies", v.tallies);
}

template <class F>
void fields(Expected& v, F& f) {
  f("check", v.check);
  f("pci", v.pci);
  f("subject", v.subject);
  f("label", v.label);
  f("best", v.best);
}

template <class F>
void fields(Untested& v, F& f) {
  f("since", v.since);
  f("incident", v.incident);
}

template <class F>
void fields(State::Host& v, F& f) {
  f("accepted", v.accepted);
  f("expected", v.expected);
  f("risen_at", v.risen_at);
}

template <class F>
void fields(State& v, F& f) {
  f("boot", v.boot);
  f("installed", v.installed);
  f("is_new", v.is_new);
  f("slots", v.slots);
  f("refusals", v.refusals);
  f("settled", v.settled);
  f("gpus_before_boot", v.gpus_before_boot);
  f("open", v.open);
  f("incidents_opened", v.incidents_opened);
  f("past_faults", v.past_faults);
  f("cards", v.devices);
  f("accepted_notices", v.accepted_notices);
  f("holds", v.holds);
  f("node_hold_ids", v.node_hold_ids);
  f("ended_holds", v.ended_holds);
  f("untested", v.untested);
  f("slurm_drain", v.slurm_drain);
  f("repeats", v.repeats);
  f("event_counts", v.event_counts);
  f("records_lost", v.records_lost);
  f("failures", v.failures);
  f("driver_silent_since", v.driver_silent_since);
  f("paused_until", v.paused_until);
  f("host", v.host);
}

// Appends the bytes of every stored value, without the keys.
struct ImageWriter {
  std::string bytes;

  template <class T>
  void operator()(const char* key, const T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, Time> ||
                  std::is_same_v<T, Duration>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_same_v<T, Pci>) {
      bytes += value.text();
    } else if constexpr (std::is_same_v<T, std::string>) {
      (*this)(key, value.size());
      bytes += value;
    } else if constexpr (Optional<T>) {
      (*this)(key, value.has_value());
      if (value) (*this)(key, *value);
    } else if constexpr (Map<T> || List<T>) {
      (*this)(key, value.size());
      for (const auto& item : value) (*this)(key, item);
    } else {
      fields(const_cast<T&>(value), *this);
    }
  }

  template <class Key, class Value>
  void operator()(const char* key, const std::pair<Key, Value>& entry) {
    (*this)(key, entry.first);
    (*this)(key, entry.second);
  }
};

std::string stored_image(const State& state) {
  ImageWriter writer;
  writer("", state);
  return std::move(writer.bytes);
}

}  // namespace gpuwitness::health

namespace gpuwitness {

// Whatever was stored must be read.
template <>
constexpr size_t kMaxValues<health::State> = SIZE_MAX;

GPUWITNESS_JSON(health::State);
GPUWITNESS_JSON(LogPosition);
GPUWITNESS_JSON(Incident);
GPUWITNESS_JSON(EventRecord);
GPUWITNESS_JSON(Change);

}  // namespace gpuwitness
