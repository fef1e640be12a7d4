#include "outputs/slurm/drain.h"

#include <algorithm>

#include "base/text.h"
#include "platform/net/url.h"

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
  if (net::is_host_name(node) && lower(node) != "all" && node[0] != '-') return {};
  return fail("'{}' is not the name of one Slurm node; give it with --slurm-node", sanitize(node, 100));
}

ShownNode read_shown_node(std::string_view text) {
  const std::string_view stamped = line_of(text, "Reason=");  // ends in [user@time]
  return {std::string(before(line_of(text, "State="), " ")), sanitize(stamped.substr(0, stamped.rfind(" [")), 300)};
}

std::string drain_reason(const Report& report) {
  const Incident* worst = worst_out_of_service(report);
  if (worst == nullptr) return "";
  return fmt::format("{}{}: {} (incident {})", kOurs, title_on_subject(*worst),
                     name(std::max(worst->action, Action::kResetGpu)), worst->id);
}

Result<std::string> Drain::scontrol(const std::vector<std::string>& words) {
  os::Job job{"scontrol", {options_.scontrol}};
  job.argv.insert(job.argv.end(), words.begin(), words.end());
  os::Output output = subprocess_.run(job, kTimeout);
  if (output.hung()) return fail("scontrol did not answer in time; check slurmctld");
  if (output.end == os::Output::End::kFailed) return fail("{}; give its place with --scontrol", output.err);
  if (output.status == 0) return std::move(output.out);
  return fail("scontrol {} failed: {}; {}", words[0], sanitize(trim(output.err + output.out), 200),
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
  if (!shown) return propagate(shown);
  const ShownNode node = read_shown_node(*shown);
  const std::string& state = node.state;
  const std::string& reason = node.reason;
  if (state.empty()) return fail("scontrol shows no state for {}; check --slurm-node", options_.node);
  const std::string wanted = drain_reason(report);
  const auto leave = [&](Step step) { return SlurmOutcome{options_.node, step, false, reason}; };
  const bool held = has_any(state, {"DRAIN", "DOWN", "FAIL"});
  if (!held) return wanted.empty() ? leave(Step::kNothing) : update(Step::kDrain, wanted);
  if (!reason.starts_with(kOurs)) return leave(Step::kLeave);
  // Slurm appends to the reason when it reboots the node.
  if (has_any(state, {"REBOOT", "POWER"})) return leave(Step::kWait);
  if (!wanted.empty()) return reason.starts_with(wanted) ? leave(Step::kWait) : update(Step::kDrain, wanted);
  // A ledger that does not know the incident has no evidence of its repair.
  const bool repaired = report.certain && has_closed(std::string(before(after(reason, "(incident "), ")")));
  return repaired ? update(Step::kResume, reason) : leave(Step::kWait);
}

}  // namespace gpuwitness::slurm
