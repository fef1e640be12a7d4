#include "slurm/drain.h"

#include <algorithm>

#include "core/text.h"

namespace gpuwitness::slurm {
namespace {

using Step = SlurmOutcome::Step;

constexpr std::string_view kOurs = "gpuwitness: ";
constexpr Duration kTimeout = 20s;

// The rest of the line of "scontrol show node" that starts with `key`.
std::string_view line_of(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, "\n")) {
    line = trim(line);
    if (consume(line, key)) return line;
  }
  return {};
}

bool has_any(std::string_view state, std::initializer_list<std::string_view> flags) {
  return std::ranges::any_of(flags, [&](std::string_view flag) { return contains(state, flag); });
}

}  // namespace

Result<> check_node_name(const std::string& node) {
  const std::string plain = lower(node);
  if (!plain.empty() && plain != "all" && plain[0] != '-' &&
      plain.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == std::string::npos) {
    return {};
  }
  return fail("'{}' is not the name of one Slurm node; give it with --slurm-node", printable(node, 100));
}

std::string drain_reason(const Report& report) {
  const Incident* worst = worst_withdrawing(report);
  if (worst == nullptr) return "";
  return fmt::format("{}{} on {}: {} (incident {})", kOurs, title(worst->kind, worst->code),
                     subject_name(worst->kind, worst->index, worst->pci),
                     name(std::max(worst->action, Action::kResetGpu)), worst->id);
}

Result<std::string> Drain::scontrol(const std::vector<std::string>& words) {
  os::Job job{"scontrol", {options_.scontrol}};
  job.argv.insert(job.argv.end(), words.begin(), words.end());
  os::Output output = subprocess_.run(job, kTimeout);
  if (output.hung()) return fail("scontrol did not answer in time; check slurmctld");
  if (output.end == os::Output::End::kFailed) return fail("{}; give its place with --scontrol", output.err);
  if (output.status == 0) return std::move(output.out);
  return fail("scontrol {} failed: {}; {}", words[0], printable(trim(output.err + output.out), 200),
              words[0] == "show" ? "check slurmctld, and --slurm-node" : "it takes root, or a Slurm administrator");
}

Result<SlurmOutcome> Drain::update(Step step, const std::string& reason) {
  SlurmOutcome outcome{options_.node, step, options_.act, reason};
  if (!options_.act) return outcome;
  std::vector<std::string> words = {"update", "NodeName=" + options_.node,
                                    step == Step::kDrain ? "State=DRAIN" : "State=RESUME"};
  if (step == Step::kDrain) words.push_back("Reason=" + reason);
  return scontrol(words).map([&](const std::string&) { return SlurmOutcome(outcome); });
}

Result<SlurmOutcome> Drain::reconcile(const Report& report, const HasClosed& has_closed) {
  const auto shown = scontrol({"show", "node", options_.node});
  if (!shown) return pass_on(shown);
  const std::string_view state = before(line_of(*shown, "State="), " ");
  if (state.empty()) return fail("scontrol shows no state for {}; check --slurm-node", options_.node);
  const std::string_view stamped = line_of(*shown, "Reason=");  // ends in [user@time]
  const std::string reason = printable(stamped.substr(0, stamped.rfind(" [")), 300);
  const std::string wanted = drain_reason(report);
  const auto leave = [&](Step step) { return SlurmOutcome{options_.node, step, false, reason}; };
  const bool held = has_any(state, {"DRAIN", "DOWN", "FAIL"});
  if (!held) return wanted.empty() ? leave(Step::kNothing) : update(Step::kDrain, wanted);
  if (!reason.starts_with(kOurs)) return leave(Step::kLeave);
  // Slurm appends to the reason when it reboots the node.
  if (has_any(state, {"REBOOT", "POWER"})) return leave(Step::kWait);
  // A reboot lowers such an incident to degraded, and another fault must not make the node forget it.
  const bool awaits_inspection =
      contains(reason, name(Action::kInspectHardware)) &&
      std::ranges::any_of(report.incidents, [](const Incident& one) {
        return one.action == Action::kInspectHardware && one.kind != Kind::kWear && !one.drill;
      });
  if (awaits_inspection) return leave(Step::kWait);
  if (!wanted.empty()) return reason.starts_with(wanted) ? leave(Step::kWait) : update(Step::kDrain, wanted);
  // A ledger that does not know the incident has no evidence of its repair.
  const bool repaired = report.certain && has_closed(std::string(before(after(reason, "(incident "), ")")));
  return repaired ? update(Step::kResume, reason) : leave(Step::kWait);
}

}  // namespace gpuwitness::slurm
