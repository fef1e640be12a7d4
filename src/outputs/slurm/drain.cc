#include "outputs/slurm/drain.h"

#include <algorithm>

#include "base/text.h"
#include "platform/net/url.h"
#include "platform/os/log.h"

namespace gpuwitness::slurm {
namespace {

using Step = SlurmOutcome::Step;

constexpr std::string_view kReasonPrefix = "gpuwitness: ";
constexpr Duration kTimeout = 20s;
constexpr size_t kMaxStandingBytes = 150;

// The rest of the line of "scontrol show node" that starts with `key`.
std::string_view line_of(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, "\n")) {
    line = trim(line);
    if (consume(line, key)) return line;
  }
  return {};
}

// Whether the base state or a flag begins with one of `prefixes`. Older releases of Slurm append marks, as in DOWN*.
bool has_state(const ShownNode& node, std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view part : split(node.state, "+")) {
    if (std::ranges::any_of(prefixes, [&](std::string_view prefix) { return part.starts_with(prefix); })) return true;
  }
  return false;
}

// POWER_DOWN, POWERING_DOWN and POWERED_DOWN do not count: they are power saving, and such a node gets jobs again.
bool is_out_of_service(const ShownNode& node) { return has_state(node, {"DRAIN", "DOWN", "FAIL"}); }

bool is_rebooting_or_power_saving(const ShownNode& node) { return has_state(node, {"REBOOT", "POWER"}); }

Step choose_step(const ShownNode& node, const Report& report, const HasClosed& has_closed) {
  const std::string wanted_reason = drain_reason(report);
  const bool has_fault = !wanted_reason.empty();
  if (!is_out_of_service(node)) return has_fault ? Step::kDrain : Step::kNothing;
  if (!node.reason.starts_with(kReasonPrefix)) return Step::kLeave;
  if (is_rebooting_or_power_saving(node)) return Step::kWait;
  // Only the start is compared, since Slurm appends to the reason when it reboots the node.
  if (has_fault) return node.reason.starts_with(wanted_reason) ? Step::kWait : Step::kDrain;
  // A ledger that does not know the incident has no evidence of its repair.
  const std::string incident_id(before(after(node.reason, "(incident "), ")"));
  const bool has_ended =
      has_closed(incident_id) ||
      std::ranges::count(report.ended_holds, before(after(node.reason, "(hold "), ")"), &Hold::id) > 0;
  return report.certain && has_ended ? Step::kResume : Step::kWait;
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
  if (worst != nullptr) {
    return fmt::format("{}{}: {} (incident {})", kReasonPrefix, title_on_subject(*worst), name(worst->required_action),
                       worst->id);
  }
  const GpuReport* gpu = first_set_aside(report);
  if (gpu == nullptr) return "";
  // A note must not pass for the id.
  const std::string standing = replace_all(sanitize(standing_of(*gpu), kMaxStandingBytes), "(", "[");
  return fmt::format("{}{} {} ({})", kReasonPrefix, gpu_name(gpu->index, gpu->pci), standing,
                     gpu->hold ? "hold " + gpu->hold->id : "incident " + gpu->repaired_incident);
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
  if (node.state.empty()) return fail("scontrol shows no state for {}; check --slurm-node", options_.node);
  const Step step = choose_step(node, report, has_closed);
  os::log_debug("Slurm shows {} as {} with the reason '{}'; next step: {}", options_.node, sanitize(node.state),
                node.reason, name(step));
  if (step == Step::kDrain) return update(step, drain_reason(report));
  if (step == Step::kResume) return update(step, node.reason);
  return SlurmOutcome{options_.node, step, false, node.reason};
}

}  // namespace gpuwitness::slurm
