#include "apps/remediate/controller.h"

#include <algorithm>

#include "apps/remediate/eviction.h"
#include "apps/remediate/test_job.h"
#include "base/text.h"
#include "model/report.h"
#include "platform/kube_api/events.h"
#include "platform/os/clock.h"
#include "platform/os/log.h"
#include "platform/os/subprocess.h"

namespace gpuwitness::remediate {
namespace {

constexpr Duration kAgentSilentAfter = 10min;
// A fault of the whole fleet must have time to show on all its nodes before the first is touched.
constexpr int kSettlingIntervals = 4;
constexpr size_t kMinNodesToTrip = 3;
constexpr size_t kMaxReturnsADay = 3;
constexpr Duration kCommandTimeout = 30s;

constexpr std::string_view kReasons[] = {"GpuNodeCordoned", "GpuNodeRebooting",       "GpuNodeTesting",
                                         "GpuNodeStuck",    "GpuNodeNeedsInspection", "GpuNodeReleased"};
static_assert(std::size(kReasons) == names_of(Step{}).size());

// A parked node can wait for weeks, and is neither work under way nor news.
bool is_parked(const Node& node) {
  return node.record && node.record->step == Step::kInspection && node.record->drained;
}
bool takes_budget(const Node& node) {
  return node.record && node.record->step != Step::kReleased && !is_parked(node) && !node.excluded;
}

}  // namespace

bool Controller::is_heard(const Node& node) const { return node.heard && now_ - *node.heard < kAgentSilentAfter; }

bool Controller::is_due(const Node& node) const {
  return !node.record && !node.record_unreadable && !node.excluded && node.need != Action::kNone && is_heard(node) &&
         now_ - node.need_since >= kSettlingIntervals * options_.interval;
}

void Controller::tell(const Node& node, std::string_view reason, const std::string& news, const std::string& message,
                      bool warning) {
  const std::string name = kube_api::event_name(fmt::format("{}/{}/{}", node.name, reason, news));
  if (!told_before_.contains(name) && !told_.contains(name)) {
    const kube_api::Event event{.name = name,
                                .warning = warning,
                                .reason = std::string(reason),
                                .message = sanitize(message, 1000),
                                .at = now_};
    if (const auto posted = options_.act ? kube_api::post_event(events_, event, node.name) : Result<>(); !posted)
      return os::log("{}: {} (its Event waits: {})", node.name, message, posted.error().message);
    os::log("{}: {}", node.name, message);
  }
  told_.insert(name);
}

void Controller::tell_step(const Node& node) {
  const Record& record = *node.record;
  tell(node, kReasons[static_cast<size_t>(record.step)], format_time(record.since), record.why,
       record.step != Step::kTesting);
}

Result<> Controller::write(Node& node) {
  const auto held = lease_.hold();
  const auto written = held.value_or(false) ? write_node(api_, node, options_.reboot_command.empty()) : held;
  if (!written) return propagate(written);
  return *written ? Result<>() : tl::unexpected(Error{});  // no fault: the next round starts from what is there now
}

Result<> Controller::enter(Node& node, Step step, std::string why) {
  Record& record = *node.record;
  record.step = step;
  record.since = now_;
  record.why = std::move(why);
  node.labelled = node.labelled || step == Step::kInspection;
  return write(node).map([&] { tell_step(node); });
}

void Controller::check_breaker(const std::vector<Node>& nodes) {
  const auto is_failed = [](const Node& node) {
    return node.need != Action::kNone && !is_parked(node) && !node.excluded;
  };
  const auto failed = static_cast<size_t>(std::ranges::count_if(nodes, is_failed));
  const auto fleet = static_cast<size_t>(std::ranges::count_if(nodes, &Node::has_agent));
  breaker_open_ = failed >= kMinNodesToTrip && failed * 100 > fleet * static_cast<size_t>(options_.breaker_percent);
  if (!breaker_open_) return;
  const Node& first = *std::ranges::find_if(nodes, is_failed);
  tell(first, "GpuRemediationStopped", format_time(first.need_since),
       fmt::format(
           "{} of {} GPU nodes have failed at once, which points to a common cause. No node is cordoned, drained or "
           "rebooted until at most {}% have.",
           failed, fleet, options_.breaker_percent),
       true);
}

Result<> Controller::rehearse(const Node& node) {
  return pods_to_evict(api_, options_, node, now_).map([&](const std::vector<Pod>& pods) {
    std::vector<std::string> names;
    names.reserve(pods.size());
    for (const Pod& pod : pods) names.push_back(pod.namespace_name + "/" + pod.name);
    const std::string plan = fmt::format(
        "would cordon it, evict {}, and {}. {} Give --act to allow it.", names.empty() ? "no pod" : join(names, ", "),
        node.need == Action::kInspectHardware ? "label it for inspection" : "ask for a reboot", node.fault);
    tell(node, "", plan, plan, false);
  });
}

Result<> Controller::begin(Node& node) {
  node.record = {.began = now_, .cordoned = !node.unschedulable, .boot = node.boot};
  const bool was_cordoned = std::exchange(node.unschedulable, true);
  return enter(node, Step::kDraining,
               (was_cordoned ? "It was cordoned already, and is being drained. " : "Cordoned, and being drained. ") +
                   node.fault);
}

Result<> Controller::drain(Node& node) {
  Record& record = *node.record;
  const auto pods = pods_to_evict(api_, options_, node, now_);
  if (!pods) return propagate(pods);
  if (pods->empty() && record.step == Step::kInspection) {
    record.drained = true;
    return write(node);
  }
  if (pods->empty()) {
    record.drained = true;
    return enter(node, Step::kRebooting, "Drained. Asking for a reboot, and waiting for the agent's evidence.");
  }
  if (now_ - record.since > options_.drain_deadline) {
    const std::string why =
        fmt::format("{} left after {}, such as {}/{}; none is forced out.", counted(pods->size(), "pod"),
                    format_duration(options_.drain_deadline), pods->front().namespace_name, pods->front().name);
    if (record.step != Step::kInspection) return enter(node, Step::kStuck, why + " Drain and reboot the node by hand.");
    tell(node, "GpuNodeStuck", format_time(record.since), why, true);
    record.drained = true;
    return write(node);
  }
  for (const Pod& pod : *pods) {
    if (pod.leaving || !lease_.hold().value_or(false)) continue;
    const auto refusal = evict(api_, pod);
    if (!refusal) return propagate(refusal);
    if (!refusal->empty())
      tell(node, "GpuNodeDrainWaits", format_time(record.since) + pod.uid, "Waiting to evict " + *refusal, true);
  }
  return {};
}

Result<> Controller::reboot(Node& node) {
  Record& record = *node.record;
  const bool same_boot = node.boot == record.boot;
  if (now_ - record.since > options_.reboot_deadline) {
    return enter(node, Step::kStuck,
                 fmt::format("{} within {}. It stays cordoned until the agent has evidence of a repair.",
                             same_boot ? "No reboot came" : "It rebooted, and its GPUs did not come back",
                             format_duration(options_.reboot_deadline)));
  }
  if (breaker_open_ && same_boot && !record.asked)
    return enter(node, Step::kDraining, "The reboot is put off while the breaker is open.");
  // Killed between the command and its record, the controller runs it again, unless the node is going down.
  if (options_.reboot_command.empty() || record.asked || !same_boot || !node.ready || !lease_.hold().value_or(false))
    return {};
  os::Job job{"reboot", options_.reboot_command};
  job.argv.push_back(node.name);
  const os::Output output = os::Subprocess().run(job, kCommandTimeout);
  // One that hangs may well have worked, and taken its own connection down.
  if (!output.hung() && (output.end == os::Output::End::kFailed || output.status != 0)) {
    return enter(node, Step::kStuck,
                 fmt::format("The reboot command failed (status {}): {}. Reboot the node by hand.", output.status,
                             sanitize(trim(output.err), 200)));
  }
  record.asked = true;
  return write(node);
}

Result<> Controller::give_back(Node& node) {
  const Record record = *node.record;
  const bool ours = record.cordoned && record.step != Step::kReleased;
  if (record.step != Step::kReleased) {
    tell(node, "GpuNodeReturned", format_time(record.began),
         fmt::format("The agent has every GPU in service again. {}",
                     ours ? "Uncordoning it." : "Someone else cordoned it, so it stays so."),
         false);
    if (record.drained) node.returns.push_back(now_);
  }
  keep_last(node.returns, kMaxReturnsADay);
  node.unschedulable = node.unschedulable && !ours;
  node.record.reset();
  return write(node);
}

Result<> Controller::test(Node& node) {
  if (options_.test_job.empty()) return give_back(node);
  if (node.record->step != Step::kTesting)
    return enter(node, Step::kTesting,
                 "The agent has evidence of the repair. Running the Job of " + options_.test_job + ".");
  const auto result = run_test(api_, options_, node);
  if (result == TestResult::kPassed) return give_back(node);
  if (result == TestResult::kFailed)
    return enter(node, Step::kInspection,
                 fmt::format("The test Job failed. Remove the label {} to try again.", kInspectionLabel));
  if (!result && now_ - node.record->since > options_.test_deadline)
    return enter(node, Step::kInspection,
                 fmt::format("The test Job could not be run: {}. Remove the label {} to try again.",
                             result.error().message, kInspectionLabel));
  return result.map([](TestResult) {});
}

Result<> Controller::advance(Node& node) {
  Record& record = *node.record;
  tell_step(node);
  const bool repaired = node.sound && node.ready && is_heard(node);
  if (record.step == Step::kReleased) return repaired ? give_back(node) : Result<>();
  if (!node.unschedulable) {
    node.labelled = false;
    return enter(node, Step::kReleased, "Someone uncordoned it, so it is left alone until its GPUs are well again.");
  }
  if (record.step == Step::kInspection && node.labelled)
    return record.drained || breaker_open_ ? Result<>() : drain(node);
  if (node.labelled)
    return enter(node, Step::kInspection,
                 fmt::format("It is not rebooted, and stays cordoned, while it has the label {}.", kInspectionLabel));
  if (repaired) return test(node);
  const bool keeps_failing =
      node.returns.size() == kMaxReturnsADay && now_ - node.returns.front() < 24h && record.step == Step::kDraining;
  const bool failed_again = record.step >= Step::kTesting && record.step != Step::kStuck && node.need != Action::kNone;
  if (node.need == Action::kInspectHardware || keeps_failing || failed_again) {
    return enter(
        node, Step::kInspection,
        fmt::format("{} It is not rebooted, and stays cordoned until the label {} is removed. {}",
                    node.need == Action::kInspectHardware ? "It needs a hardware inspection." : "It keeps failing.",
                    kInspectionLabel, node.fault));
  }
  if (record.step == Step::kRebooting) return reboot(node);
  if (record.step != Step::kDraining && record.step != Step::kTesting) return {};
  // Unknown is no ground for an eviction, and neither is the old word of a silent agent.
  if (node.need != Action::kNone && is_heard(node)) return breaker_open_ ? Result<>() : drain(node);
  const Duration deadline = record.step == Step::kDraining ? options_.drain_deadline : options_.test_deadline;
  if (now_ - record.since <= deadline) return {};
  return enter(node, Step::kStuck, "Nothing says how its GPUs are. It stays cordoned; check the node and its agent.");
}

Overview Controller::round() {
  Overview overview;
  const auto note = [&](const Result<>& done) {
    if (!done && !done.error().message.empty()) overview.problem = done.error().message;
  };
  const auto leading = options_.act ? lease_.hold() : true;
  auto nodes = leading.value_or(false) ? list_nodes(api_) : leading.map([](bool) { return std::vector<Node>(); });
  if (!nodes) return {.breaker_open = breaker_open_, .steps = steps_, .problem = nodes.error().message};
  overview.leading = *leading;
  now_ = os::now().wall;
  told_before_ = std::exchange(told_, {});
  std::ranges::stable_sort(*nodes, {}, &Node::need_since);
  check_breaker(*nodes);
  auto busy = std::ranges::count_if(*nodes, takes_budget);
  for (Node& node : *nodes) {
    const bool due = is_due(node);
    if (due && !breaker_open_ && !options_.act) {
      note(rehearse(node));
    } else if (due && !breaker_open_ && busy++ < options_.budget) {
      note(begin(node));
    } else if (node.record && options_.act && !node.excluded) {
      note(advance(node));
    } else if (node.record && options_.act && node.record->step == Step::kRebooting) {
      note(enter(node, Step::kReleased,
                 "It was excluded, so no reboot is asked for any more, and its cordon is yours."));
    }
    if (node.record_unreadable)
      note(fail("{}: its annotation gpuwitness/remediation cannot be read; remove it, and uncordon the node by hand",
                node.name));
    if (node.record || due) overview.steps.emplace_back(node.name, node.record ? name(node.record->step) : "waiting");
  }
  overview.breaker_open = breaker_open_;
  steps_ = overview.steps;
  return overview;
}

}  // namespace gpuwitness::remediate
