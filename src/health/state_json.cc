// The JSON inside the ledger. Every later release must read it: add keys, and never rename or reuse one.
#include "health/state_json.h"

#include "base/json_text.h"
#include "model/json_fields.h"

namespace gpuwitness::health {

template <class F>
void fields(OpenIncident& v, F& f) {
  fields(static_cast<Incident&>(v), f);
  f("closing", v.closing);
  f("first_action", v.first_action);
  f("symptom", v.symptom);
  f("boot", v.boot);
  f("repair", v.repair);
  f("repair_at", v.repair_at);
  f("kernel_time_us", v.kernel_time_us);
  f("quiet_since", v.quiet_since);
  f("drill_ends", v.drill_ends);
  f("demand_logged", v.demand_logged);
  f("demand_observed", v.demand_observed);
  f("before_install", v.before_install);
  f("card_confirmed", v.card_confirmed);
  f("rests_on", v.evidence_fields);
  f("only_alerts", v.only_alerts);
  f("switch_links", v.switch_links);
  f("notice_list", v.notice_list);
}

template <class F>
void fields(Slot::ThisBoot& v, F& f) {
  f("seen", v.seen);
  f("answered", v.answered);
  f("silent", v.silent);
  f("nvidia_smi_index", v.nvidia_smi_index);
  f("card_confirmed", v.card_confirmed);
  f("logged_uuid", v.logged_uuid);
  f("recovery_demanded", v.recovery_demanded);
  f("given", v.given);
  f("accepted_ecc_errors", v.accepted_ecc_errors);
  f("workloads", v.workloads);
}

template <class F>
void fields(Slot& v, F& f) {
  f("pci", v.pci);
  f("index", v.index);
  f("uuid", v.uuid);
  f("model", v.model);
  f("serial", v.serial);
  f("log_only", v.log_only);
  f("seen_on_bus", v.seen_on_bus);
  f("passed_through", v.passed_through);
  f("retired", v.retired);
  f("given_up", v.given_up);
  f("gave_vitals", v.gave_vitals);
  f("modes", v.modes);
  f("best_pcie_width", v.best_pcie_width);
  f("best_nvlinks", v.best_nvlinks);
  f("accepted_nvlinks", v.accepted_nvlinks);
  f("layout", v.layout);
  f("bridges", v.bridges);
  f("this_boot", v.this_boot);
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
void fields(State::Host& v, F& f) {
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
  f("repeats", v.repeats);
  f("event_counts", v.event_counts);
  f("records_lost", v.records_lost);
  f("failures", v.failures);
  f("driver_silent_since", v.driver_silent_since);
  f("paused_until", v.paused_until);
  f("host", v.host);
}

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
    } else if constexpr (Map<T>) {
      (*this)(key, value.size());
      for (const auto& [first, second] : value) {
        (*this)(key, first);
        (*this)(key, second);
      }
    } else if constexpr (List<T>) {
      (*this)(key, value.size());
      for (const auto& item : value) (*this)(key, item);
    } else {
      fields(const_cast<T&>(value), *this);
    }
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
