#include "health/events/clears_when.h"

#include "catalog/wording.h"
#include "health/events/closing.h"

namespace gpuwitness::health {
namespace {

using catalog::Phrase;

// Who must answer before a fatal incident closes.
Phrase awaited_answer(const OpenIncident& incident, bool is_about_gpu) {
  if (demands_node_reboot(incident)) return "answer.any_gpu";
  if (incident.kind == Kind::kSxid) return "answer.switch";
  return is_about_gpu ? Phrase("answer.this_gpu") : Phrase("answer.every_gpu");
}

Phrase fatal_clears_when(const OpenIncident& incident, bool is_about_gpu) {
  if (ends_with_an_answer(incident)) return "clears.answer";
  if (incident.action == Action::kInspectHardware)
    return is_about_gpu ? Phrase("clears.replaced") : Phrase("clears.operator");
  if (incident.may_be_repaired() && !incident.closed)
    return incident.repair.by == ClosedBy::kReboot ? Phrase("clears.after_reboot") : Phrase("clears.after_repair");
  if (incident.action == Action::kResetGpu && is_about_gpu) return "clears.reset";
  return "clears.reboot";
}

Phrase warning_clears_when(const OpenIncident& incident) {
  if (incident.kind == Kind::kNfs) return "clears.server_answers";
  if (incident.kind == Kind::kDriverMismatch) return "clears.driver_answers";
  if (incident.symptom == Symptom::kUnbindWaits) return "clears.unbound";
  return "clears.quiet";
}

}  // namespace

void add_clears_when(MessageArguments& arguments, const OpenIncident& incident, const State& state,
                     const Settings& settings) {
  using namespace catalog::argument;
  if (incident.closing == Closing::kDrill) {
    arguments[kClears] = Phrase("clears.drill").name();
    return;
  }
  if (incident.closing == Closing::kFatal) {
    const bool is_about_gpu = gpu_of(state, incident) != nullptr;
    arguments[kClears] = fatal_clears_when(incident, is_about_gpu).name();
    arguments[kAnswer] = awaited_answer(incident, is_about_gpu).name();
  } else {
    arguments[kClears] = warning_clears_when(incident).name();
  }
  if (settings.expire_after) arguments[kExpiresAfter] = format_duration(*settings.expire_after);
}

}  // namespace gpuwitness::health
