#include "outputs/slurm/drain.h"

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "platform/net/url.h"
#include "platform/os/log.h"

namespace gpuwitness::slurm {
namespace {

using Owner = SlurmDrain::Owner;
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

// A hung GPU gives these at once, and so perhaps before we have drained the node.
bool is_set_by_failed_job(std::string_view reason) {
  return reason.starts_with("Kill task failed") || reason.starts_with("Prolog error");
}

bool can_follow_from_fault(std::string_view reason) {
  return is_set_by_failed_job(reason) || (reason.starts_with("gres/gpu") && contains(reason, "count"));
}

// A reason from before the fault has another cause.
bool came_after_withdrawal(const ShownNode& node, const Report& report) {
  constexpr Duration kClockTolerance = 2s;
  Time withdrawn = Time::max();
  for (const Incident& incident : report.incidents) {
    if (incident.keeps_out_of_service) withdrawn = std::min(withdrawn, incident.opened);
  }
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.hold) withdrawn = std::min(withdrawn, gpu.hold->at);
  }
  return node.reason_set_at && *node.reason_set_at + kClockTolerance >= withdrawn;
}

// Our reason for the present drain, shown or replaced. Empty if the drain is not ours.
std::string our_reason(const ShownNode& node, const Report& report) {
  const SlurmDrain& known = report.slurm_drain;
  if (node.reason.starts_with(kReasonPrefix)) return node.reason;
  if (known.reason.starts_with(kReasonPrefix) && can_follow_from_fault(node.reason)) return known.reason;
  const bool was_quicker =
      known.owner == Owner::kNobody && is_set_by_failed_job(node.reason) && came_after_withdrawal(node, report);
  return was_quicker ? drain_reason(report) : "";
}

// A ledger that does not know the incident or the hold has no evidence of its end.
bool has_ended(const std::string& reason, const Report& report, const HasClosed& has_closed) {
  return has_closed(std::string(before(after(reason, "(incident "), ")"))) ||
         std::ranges::count(report.ended_holds, before(after(reason, "(hold "), ")"), &Hold::id) > 0;
}

struct Plan {
  Step step;
  SlurmDrain drain;  // after that step
};

Plan plan_for_drain_of_other(const ShownNode& node, const Report& report) {
  if (!drain_reason(report).empty()) return {Step::kLeave, {Owner::kOther}};
  const bool came_with_fault = report.slurm_drain.owner != Owner::kNobody && can_follow_from_fault(node.reason);
  if (!came_with_fault) return {Step::kLeave, {}};
  return report.certain ? Plan{Step::kAskPerson, {Owner::kUnclear, node.reason}}
                        : Plan{Step::kWait, report.slurm_drain};
}

Plan make_plan(const ShownNode& node, const Report& report, const HasClosed& has_closed) {
  const std::string wanted = drain_reason(report);
  const bool has_fault = !wanted.empty();
  if (!is_out_of_service(node)) return has_fault ? Plan{Step::kDrain, {Owner::kUs, wanted}} : Plan{Step::kNothing, {}};
  const std::string ours = our_reason(node, report);
  if (ours.empty()) return plan_for_drain_of_other(node, report);
  const SlurmDrain claim{Owner::kUs, has_fault ? wanted : ours};
  if (is_rebooting_or_power_saving(node)) return {Step::kWait, claim};
  // Only the start is compared, since Slurm appends to the reason when it reboots the node. One that Slurm has set
  // stays.
  if (has_fault) return {node.reason.starts_with(wanted) || ours != node.reason ? Step::kWait : Step::kDrain, claim};
  if (!report.certain) return {Step::kWait, claim};
  if (!has_ended(ours, report, has_closed)) return {Step::kAskPerson, {Owner::kUnclear, node.reason}};
  // Slurm refuses to resume it until slurmd has registered again with all its GPUs.
  if (has_state(node, {"INVALID_REG"})) return {Step::kAskPerson, {Owner::kUnclear, ours}};
  return {Step::kResume, {}};
}

// "2026-03-03T03:12:09", in this machine's zone.
std::optional<Time> read_slurm_time(const std::string& text) {
  std::tm parts{.tm_isdst = -1};
  if (::strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts) == nullptr) return std::nullopt;
  return Time(std::chrono::seconds(std::mktime(&parts)));
}

}  // namespace

Result<> check_node_name(const std::string& node) {
  if (net::is_host_name(node) && lower(node) != "all" && node[0] != '-') return {};
  return fail("'{}' is not the name of one Slurm node; give it with --slurm-node", sanitize(node, 100));
}

ShownNode read_shown_node(std::string_view text) {
  const std::string_view stamped = line_of(text, "Reason=");  // ends in [user@time]
  return {std::string(before(line_of(text, "State="), " ")), sanitize(stamped.substr(0, stamped.rfind(" [")), 300),
          read_slurm_time(std::string(stamped.substr(stamped.rfind('@') + 1)))};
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
  const Plan plan = make_plan(node, report, has_closed);
  const Step step = plan.step;
  os::log_debug("Slurm shows {} as {} with the reason '{}'; next step: {}", options_.node, sanitize(node.state),
                node.reason, name(step));
  Result<SlurmOutcome> outcome = SlurmOutcome{options_.node, step, false, node.reason};
  if (step == Step::kDrain) outcome = update(step, drain_reason(report));
  if (step == Step::kResume) outcome = update(step, node.reason);
  if (outcome && options_.act && plan.drain != report.slurm_drain) outcome->to_remember = plan.drain;
  return outcome;
}

}  // namespace gpuwitness::slurm
