#include "health/commands.h"

#include "base/text.h"
#include "health/events/raising.h"
#include "health/gpu_checks/observation.h"
#include "health/gpu_checks/wear.h"
#include "health/host_checks/host.h"
#include "health/incidents.h"
#include "health/notices.h"

namespace gpuwitness::health {
namespace {

constexpr size_t kMaxNameBytes = 100;
constexpr size_t kMaxNoteBytes = 1000;
constexpr Duration kMaxNoteLength = 366 * 24h;

Result<Pci> select_gpu(const Context& context, const std::string& selector) {
  const Report report = make_report(context.state, context.settings, context.now);
  return find_gpu(report, selector).map([](const GpuReport* gpu) { return gpu->pci; });
}

// `gpu` is the address of the command's GPU, if it names one.
bool is_selected(const OpenIncident& incident, const SetHealthy& command, const std::optional<Pci>& gpu) {
  if (gpu && incident.pci != gpu) return false;
  if (!command.incident.empty() && incident.id != lower(command.incident)) return false;
  return !command.incident_ids || std::ranges::count(*command.incident_ids, incident.id) > 0;
}

// Tells whatever found the incident to take the present for normal, so that it does not open the incident again.
void accept_as_normal(Context& context, const OpenIncident& incident) {
  context.state.repeats.erase({incident.kind, incident.code, incident.pci});
  accept_notice(context.state, incident);
  accept_wear(context.state, incident);
  accept_host_fault(context.state, incident);
  accept_gpu_fault(context, incident);
}

// The ids of the incidents; an error if there is none.
Result<std::set<std::string>> select_incidents(const Context& context, const SetHealthy& command) {
  if (!command.all && command.gpu.empty() && command.incident.empty() && !command.incident_ids)
    return fail("say which incidents: --gpu, --incident, --all or a kind");
  std::optional<Pci> gpu;
  if (!command.gpu.empty()) {
    const auto selected = select_gpu(context, command.gpu);
    if (!selected) return propagate(selected);
    gpu = *selected;
  }
  std::set<std::string> ids;
  for (const OpenIncident& incident : context.state.open) {
    if (is_selected(incident, command, gpu)) ids.insert(incident.id);
  }
  if (ids.empty()) return fail("no open incident matches; see gpuwitness status");
  return ids;
}

// What speaks against closing the incident; empty if nothing does.
std::string doubt_about(const State& state, const OpenIncident& incident) {
  const Slot* slot = gpu_of(state, incident);
  const std::string subject = subject_name(incident.kind, incident.index, incident.pci);
  if (incident.drill || incident.kind == Kind::kNotice || incident.kind == Kind::kMissing) return "";
  if (incident.reason == "ledger_lost") return "";
  if (incident.kind == Kind::kLoadTest) return subject + " has not passed a load test since it failed one";
  if (incident.closing == Closing::kCondition)
    return fmt::format("{} still shows the fault {}: {}", subject, name(incident.kind), incident.evidence);
  if (slot == nullptr || incident.severity != Health::kUnhealthy) return "";
  if (slot->this_boot.recovery_demanded)
    return subject + " still shows the fault: its driver asks for a reset or reboot";
  if (slot->live.misses.unread > 0) return subject + " still shows the fault: it does not answer nvidia-smi";
  if (incident.action == Action::kInspectHardware || incident.may_be_repaired()) return "";
  return fmt::format("{} has had no reset or reboot since its {}, and a hung GPU can look well", subject,
                     title(incident.kind, incident.code));
}

size_t count_expected_gpus(const State& state) {
  return static_cast<size_t>(std::ranges::count_if(state.slots, [](const Slot& slot) { return !slot.is_retired(); }));
}

}  // namespace

Result<OperatorNote> make_note(const Context& context, const std::string& by, const std::string& note,
                               std::optional<Duration> length) {
  if (length && (*length <= 0ms || *length > kMaxNoteLength)) return fail("--for takes a duration of up to a year");
  return OperatorNote{.by = trim(by).empty() ? "an operator" : sanitize(trim(by), kMaxNameBytes),
                      .note = sanitize(trim(note), kMaxNoteBytes),
                      .at = context.now.wall,
                      .until = length ? std::optional(context.now.wall + *length) : std::nullopt};
}

Result<CommandReply> acknowledge(Context& context, const Acknowledge& command) {
  const auto note = make_note(context, command.incidents.by, command.incidents.note, command.length);
  if (!note) return propagate(note);
  const auto ids = select_incidents(context, command.incidents);
  if (!ids) return propagate(ids);
  CommandReply reply;
  for (OpenIncident& incident : context.state.open) {
    if (!ids->contains(incident.id)) continue;
    incident.ack = *note;
    incident.acknowledged_severity = incident.severity;
    incident.acknowledged_action = incident.action;
    reply.incidents.push_back(published(incident, context.state, context.settings));
  }
  return reply;
}

void end_acknowledgements(Context& context) {
  for (OpenIncident& incident : context.state.open) {
    if (incident.ack && !(incident.is_acknowledged() && incident.ack->is_in_force(context.now.wall)))
      incident.ack.reset();
  }
}

Result<CommandReply> set_healthy(Context& context, const SetHealthy& command) {
  const auto ids = select_incidents(context, command);
  if (!ids) return propagate(ids);
  const size_t gpus_before = count_expected_gpus(context.state);
  std::vector<std::string> subjects;
  std::vector<std::string> warnings;
  for (OpenIncident& incident : context.state.open) {
    if (!ids->contains(incident.id)) continue;
    incident.note = sanitize(command.note, kMaxNoteBytes);
    incident.by = sanitize(command.by, kMaxNameBytes);
    std::string doubt = doubt_about(context.state, incident);
    if (!doubt.empty() && std::ranges::count(warnings, doubt) == 0) warnings.push_back(std::move(doubt));
    accept_as_normal(context, incident);
    subjects.push_back(incident.subject);
  }
  if (const size_t gpus = count_expected_gpus(context.state); gpus < gpus_before)
    warnings.push_back(
        fmt::format("this accepts {} as normal for the node, which had {}", counted(gpus, "GPU"), gpus_before));

  const std::vector<Incident>& closed = context.changes.closed;
  const auto closed_before = std::ssize(closed);
  close_incidents(context, ClosedBy::kOperator,
                  [&](const OpenIncident& incident) { return ids->contains(incident.id); });
  // Each GPU below a PCIe bridge has an incident for the bridge's errors, and all of them close together.
  close_incidents(context, ClosedBy::kOperator, [&](const OpenIncident& incident) {
    return incident.check == Check::kPcie && std::ranges::count(subjects, incident.subject) > 0;
  });
  return CommandReply{.incidents = {closed.begin() + closed_before, closed.end()}, .warnings = std::move(warnings)};
}

Result<CommandReply> start_drill(Context& context, const StartDrill& command) {
  const auto pci = select_gpu(context, command.gpu);
  if (!pci) return propagate(pci);
  const KernelEvent event{
      .kind = Kind::kXid,
      .code = command.xid,
      .pci = *pci,
      .line = fmt::format("drill: Xid {} on {} for {}", command.xid, pci->text(), format_duration(command.length)),
      .injected = true,
      .at = context.now,
      .origin = stable_hash(fmt::format("drill/{}/{}", format_time(context.now.wall), context.state.incidents_opened)),
  };
  const auto judgement = catalog::judge_in_full(event, context.settings.policy);
  if (judgement.event_class < EventClass::kWarning) {
    return fail("Xid {} is of class {} and raises no alert, so there is nothing to drill; try --xid 119", command.xid,
                name(judgement.event_class));
  }
  const OpenIncident& incident = raise_incident(context, event, judgement, context.now.uptime + command.length);
  return CommandReply{{published(incident, context.state, context.settings)}};
}

void pause_observation(Context& context, const Pause& command) {
  State& state = context.state;
  if (!state.paused_until) state.live.paused = false;  // until a snapshot says that observation has stopped
  state.paused_until = command.length > 0ms ? std::optional(context.now.uptime + command.length) : std::nullopt;
}

}  // namespace gpuwitness::health
