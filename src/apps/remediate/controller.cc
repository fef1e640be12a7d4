#include "apps/remediate/controller.h"

#include <algorithm>

#include "base/text.h"
#include "platform/os/log.h"

namespace gpuwitness::remediate {
namespace {

constexpr size_t kMinNodesToOpenBreaker = 3;
constexpr Duration kTimeOfOneOutbreak = 1h;

std::string_view event_reason(Step step) {
  switch (step) {
    case Step::kDraining:
      return "GpuNodeCordoned";
    case Step::kRebooting:
      return "GpuNodeRebooting";
    case Step::kTesting:
      return "GpuNodeTesting";
    case Step::kStuck:
      return "GpuNodeStuck";
    case Step::kInspection:
      return "GpuNodeNeedsInspection";
    case Step::kReleased:
      return "GpuNodeReleased";
  }
  return "";
}

// A parked node can wait for weeks, so it counts neither against the budget nor towards the breaker.
bool is_parked(const Node& node) {
  return node.remediation && node.remediation->step == Step::kInspection && node.remediation->drained;
}

bool uses_budget(const Node& node) {
  return node.remediation && node.remediation->step != Step::kReleased && !is_parked(node) && !node.excluded;
}

void log_decision(const Node& node, std::string_view why) {
  const std::string_view step = node.remediation ? name(node.remediation->step) : "not begun";
  os::log_debug("{} ({}): {}", sanitize(node.name), step, why);
}

// A conflict is no problem: the next round starts from what is on the Node by then.
void note_outcome(const Node& node, const Result<>& outcome, Overview& overview) {
  if (!outcome) {
    os::log_debug("{}: not moved: {}", sanitize(node.name), outcome.error().message);
    if (outcome.error().code != ErrorCode::kConflict)
      overview.problem = fmt::format("{}: {}", sanitize(node.name), outcome.error().message);
  }
  if (node.remediation_unreadable) {
    overview.problem = fmt::format(
        "{}: its annotation gpuwitness/remediation cannot be read; remove it, and uncordon the node by hand",
        node.name);
  }
}

}  // namespace

Overview Controller::run_round() {
  const auto unchanged = [&](const Error& error) {
    return Overview{.breaker_open = breaker_open_, .steps = last_steps_, .problem = error.message};
  };
  const Result<bool> leading = options_.act ? cluster_.hold_lease() : true;  // a dry run needs no Lease
  if (!leading) return unchanged(leading.error());
  if (!*leading) os::log_debug("another controller holds the Lease, so no node is read");
  auto nodes = *leading ? cluster_.list_nodes() : std::vector<Node>();
  if (!nodes) return unchanged(nodes.error());

  now_ = clock_();
  announced_last_round_ = std::exchange(announced_, {});
  if (*leading) node_clocks_.correct(*nodes, now_);
  // The oldest fault gets the budget first, unless its node cannot be cordoned.
  const std::set<std::string> not_begun = std::exchange(not_begun_, {});
  std::ranges::stable_sort(*nodes, {}, [&](const Node& node) {
    return std::pair(not_begun.contains(node.name), node.agent.required_since);
  });
  const bool taints = *leading && options_.device_taint != TaintEffect::kNone;
  const auto rules = taints ? cluster_.list_taint_rules() : std::vector<TaintRule>();
  update_breaker(*nodes, rules.value_or(std::vector<TaintRule>()));
  budget_left_ = options_.budget - std::ranges::count_if(*nodes, uses_budget);

  Overview overview{.leading = *leading, .breaker_open = breaker_open_};
  if (!rules) overview.problem = rules.error().message;
  if (rules && taints) update_taints(*nodes, *rules, overview);
  for (Node& node : *nodes) attend_to(node, overview);
  last_steps_ = overview.steps;
  return overview;
}

void Controller::attend_to(Node& node, Overview& overview) {
  Result<> outcome;
  bool is_due = false;
  announce_doubts(node);
  if (node.remediation) {
    outcome = advance(node);
  } else {
    const Decision decision = decide_whether_due(node, situation());
    log_decision(node, decision.why);
    is_due = decision.move == Move::kBegin && options_.budget > 0;
    if (is_due) outcome = begin_if_allowed(node);
    if (!outcome) node.remediation.reset();
    if (!outcome && outcome.error().code != ErrorCode::kConflict) not_begun_.insert(node.name);
  }
  note_outcome(node, outcome, overview);
  if (node.remediation) {
    overview.steps.push_back({node.name, node.remediation->step});
  } else if (is_due) {
    overview.steps.push_back({node.name, std::nullopt});
  }
}

void Controller::update_breaker(const std::vector<Node>& nodes, const std::vector<TaintRule>& rules) {
  std::set<std::pair<std::string, std::string>> long_tainted;  // node and GPU
  for (const TaintRule& rule : rules) {
    if (now_ - rule.created > kTimeOfOneOutbreak) long_tainted.emplace(rule.node, rule.gpu);
  }
  const auto counts_towards_breaker = [&](const Node& node) {
    const auto is_old_news = [&](const auto& gpu) {
      return !gpu.failed || long_tainted.contains({node.name, gpu.pci});
    };
    // Where nothing is drained, a tainted node is as good as parked.
    const bool is_dealt_with = options_.budget == 0 &&
                               std::ranges::any_of(node.out_of_service, &kube_api::ListedGpu::failed) &&
                               std::ranges::all_of(node.out_of_service, is_old_news);
    return node.agent.required_action != Action::kNone && !is_parked(node) && !node.excluded && !is_dealt_with;
  };
  const auto has_agent = [](const Node& node) { return node.agent.present; };
  const auto failed = static_cast<size_t>(std::ranges::count_if(nodes, counts_towards_breaker));
  const auto fleet = static_cast<size_t>(std::ranges::count_if(nodes, has_agent));
  const bool exceeds_share = failed * 100 > fleet * static_cast<size_t>(options_.breaker_percent);
  breaker_open_ = failed >= kMinNodesToOpenBreaker && exceeds_share;
  os::log_debug("{} of {} GPU nodes have failed, so the breaker is {}", failed, fleet,
                breaker_open_ ? "open" : "closed");
  if (!breaker_open_) return;
  const Node& first = *std::ranges::find_if(nodes, counts_towards_breaker);
  announce(first, {"GpuRemediationStopped", format_time(first.agent.required_since),
                   fmt::format("{} of {} GPU nodes have failed at once, which points to a common cause. No node is "
                               "tainted, cordoned, drained or rebooted until at most {}% have.",
                               failed, fleet, options_.breaker_percent)});
}

// What keeps the controller from trusting a node's times.
void Controller::announce_doubts(const Node& node) {
  const AgentStatus& agent = node.agent;
  if (node.excluded) return;
  if (agent.clock_behind != 0ms) {
    announce(node,
             {"GpuNodeClockWrong", format_time(now_).substr(0, 10),
              fmt::format("Its clock is about {} {} the controller's, which allows for that. Check its time service.",
                          format_duration(std::chrono::abs(agent.clock_behind)),
                          agent.clock_behind > 0ms ? "behind" : "ahead of")});
  }
  const bool is_dated_ahead = agent.required_since > now_ + 1min;
  if (agent.required_action != Action::kNone && !node.remediation &&
      (is_dated_ahead || !has_recent_heartbeat(node, now_))) {
    announce(
        node,
        {"GpuNodeUnconfirmed", format_time(agent.required_since),
         "It shows a fault, and is left alone until its agent confirms that. Check the agent, and the node's clock."});
  }
}

Result<> Controller::begin_if_allowed(Node& node) {
  if (breaker_open_) {
    log_decision(node, "it waits, as the breaker is open");
    return {};
  }
  if (!options_.act) return log_plan(node);
  if (budget_left_ <= 0) {
    log_decision(node, "it waits, as other nodes use up the budget");
    return {};
  }
  --budget_left_;  // even if the write fails, since it may have been applied all the same
  return begin(node);
}

Result<> Controller::advance(Node& node) {
  if (!options_.act) {
    log_decision(node, "this is a dry run");
    return {};
  }
  if (!node.excluded) announce_step(node);  // in case its Event could not be posted when the step began
  const Decision decision = decide_next_move(node, situation());
  log_decision(node, decision.why);
  switch (decision.move) {
    case Move::kWait:
    case Move::kBegin:
      break;
    case Move::kDrain:
      return drain(node);
    case Move::kReboot:
      return reboot(node);
    case Move::kTestAndReturn:
      return test(node);
    case Move::kForgetReleased:
      return return_to_service(node);
    case Move::kGiveUp:
      return enter(node, Step::kStuck,
                   "Nothing says how its GPUs are. It stays cordoned; check the node and its agent.");
    case Move::kReleaseUncordoned:
      node.has_inspection_label = false;  // the label would park it again at its next fault
      return enter(node, Step::kReleased, "Someone uncordoned it, so it is left alone until its GPUs are well again.");
    case Move::kReleaseExcluded:
      return enter(node, Step::kReleased,
                   "It was excluded, so no reboot is asked for any more, and its cordon is yours.");
    case Move::kParkLabelled:
      return enter(node, Step::kInspection,
                   fmt::format("It is not rebooted, and stays cordoned, while it has the label {}.", kInspectionLabel));
    case Move::kParkBrokenHardware:
      return park(node, "It needs a hardware inspection.");
    case Move::kParkRepeatFailure:
      return park(node, "It keeps failing.");
  }
  return {};
}

void Controller::update_taints(const std::vector<Node>& nodes, const std::vector<TaintRule>& rules,
                               Overview& overview) {
  std::map<std::string, std::vector<TaintRule>> by_node;
  for (const TaintRule& rule : rules) by_node[rule.node].push_back(rule);
  for (const Node& node : nodes) {
    note_outcome(node, update_taints_of(node, by_node[node.name]), overview);
    by_node.erase(node.name);
  }
  for (const auto& [name, left_over] : by_node) {
    const Node deleted{.name = name};
    note_outcome(deleted, update_taints_of(deleted, left_over), overview);
  }
}

Result<> Controller::update_taints_of(const Node& node, const std::vector<TaintRule>& rules) {
  const auto devices = node.out_of_service.empty() ? std::vector<kube_api::DraDevice>() : cluster_.dra_devices(node);
  if (!devices) return propagate(devices);
  const TaintPlan plan = plan_taints(node, *devices, rules, situation());
  for (const TaintRule& rule : plan.to_add) {
    if (auto changed = change_taint(node, rule, TaintChange::kAdd); !changed) return changed;
  }
  for (const TaintRule& rule : plan.to_remove) {
    if (auto changed = change_taint(node, rule, TaintChange::kRemove); !changed) return changed;
  }
  return {};
}

Result<> Controller::change_taint(const Node& node, const TaintRule& rule, TaintChange change) {
  const bool adds = change == TaintChange::kAdd;
  const std::string taint =
      fmt::format("the {} taint for device {} (GPU {})", name(rule.effect), sanitize(rule.device), sanitize(rule.gpu));
  if (!options_.act) {
    const std::string plan = fmt::format("would {} {}. Give --act to allow it.", adds ? "add" : "remove", taint);
    announce(node, {.key = plan, .message = plan, .warning = false});
    return {};
  }
  if (!holds_lease()) return fail(ErrorCode::kConflict, "another controller has taken the Lease");
  if (auto changed = adds ? cluster_.add_taint_rule(rule) : cluster_.remove_taint_rule(rule); !changed) return changed;
  announce(node, {.reason = adds ? "GpuDeviceTainted" : "GpuDeviceUntainted",
                  .key = rule.name() + format_time(now_),
                  .message = fmt::format("{} {}.", adds ? "Added" : "Removed", taint),
                  .warning = adds});
  return {};
}

Result<> Controller::log_plan(const Node& node) {
  const auto pods = cluster_.pods_to_evict(node, now_);
  if (!pods) return propagate(pods);
  std::vector<std::string> names;
  names.reserve(pods->size());
  for (const Pod& pod : *pods) names.push_back(pod.full_name());
  const bool needs_inspection = node.agent.required_action == Action::kInspectHardware;
  const std::string plan = fmt::format(
      "would cordon it, evict {}, and {}. {} Give --act to allow it.", names.empty() ? "no pod" : join(names, ", "),
      needs_inspection ? "label it for inspection" : "ask for a reboot", node.agent.fault);
  announce(node, {.key = plan, .message = plan, .warning = false});
  return {};
}

Result<> Controller::begin(Node& node) {
  const bool was_cordoned = node.unschedulable;
  node.unschedulable = true;
  node.remediation = {.began = now_, .cordoned_by_us = !was_cordoned, .failed_boot = node.boot};
  const std::string what =
      was_cordoned ? "It was cordoned already, and is being drained. " : "Cordoned, and being drained. ";
  return enter(node, Step::kDraining, what + node.agent.fault);
}

// A node is drained in two steps: in kDraining for its reboot, and in kInspection, where it then stays.
Result<> Controller::drain(Node& node) {
  Remediation& remediation = *node.remediation;
  const bool is_for_reboot = remediation.step == Step::kDraining;
  const auto pods = cluster_.pods_to_evict(node, now_);
  if (!pods) return propagate(pods);
  if (pods->empty()) {
    remediation.drained = true;
    if (!is_for_reboot) return write(node);
    return enter(node, Step::kRebooting, "Drained. Asking for a reboot, and waiting for the agent's evidence.");
  }
  if (now_ - remediation.step_began <= options_.drain_deadline) return evict_all(node, *pods);

  const std::string message =
      fmt::format("{} left after {}, such as {}; none is forced out.", counted(pods->size(), "pod"),
                  format_duration(options_.drain_deadline), pods->front().full_name());
  if (is_for_reboot) return enter(node, Step::kStuck, message + " Drain and reboot the node by hand.");
  announce(node, {event_reason(Step::kStuck), format_time(remediation.step_began), message});
  remediation.drained = true;  // as far as it goes, which frees its share of the budget
  return write(node);
}

Result<> Controller::evict_all(const Node& node, const std::vector<Pod>& pods) {
  for (const Pod& pod : pods) {
    if (pod.terminating || !holds_lease()) continue;
    os::log_debug("{}: evicting {}", sanitize(node.name), sanitize(pod.full_name()));
    const auto evicted = cluster_.evict(pod);
    if (!evicted) return propagate(evicted);
    if (const std::optional<std::string>& refusal = *evicted) {
      announce(node, {"GpuNodeDrainWaits", format_time(node.remediation->step_began) + pod.uid,
                      fmt::format("Waiting to evict {}: {}", pod.full_name(), *refusal)});
    }
  }
  return {};
}

Result<> Controller::reboot(Node& node) {
  Remediation& remediation = *node.remediation;
  const bool has_rebooted = node.boot != remediation.failed_boot;
  if (now_ - remediation.step_began > options_.reboot_deadline) {
    const bool waits_for_kured = !has_rebooted && options_.reboot_command.empty();
    return enter(
        node, Step::kStuck,
        fmt::format("{} within {}. It stays cordoned until the agent has evidence of a repair.{}",
                    has_rebooted ? "It rebooted, and its GPUs did not come back" : "No reboot came",
                    format_duration(options_.reboot_deadline),
                    waits_for_kured
                        ? " Check that kured tolerates this node's taints, and has --skip-wait-for-delete-timeout=60; "
                          "without that, a pod that hangs in the driver blocks it."
                        : ""));
  }
  if (has_rebooted || remediation.reboot_command_ran) return {};
  if (breaker_open_) return enter(node, Step::kDraining, "The reboot is put off while the breaker is open.");
  if (options_.reboot_command.empty()) return {};  // the annotation of this step has asked kured
  // If the controller is killed between the command and the write, it runs the command again. A node that is not Ready
  // may be going down for the first one.
  if (!node.ready || !holds_lease()) return {};
  log_decision(node, "running the reboot command");
  if (const auto ran = cluster_.run_reboot_command(node); !ran)
    return enter(node, Step::kStuck, ran.error().message + ". Reboot the node by hand.");
  remediation.reboot_command_ran = true;
  return write(node);
}

Result<> Controller::test(Node& node) {
  if (options_.test_job.empty()) return return_to_service(node);
  if (node.remediation->step != Step::kTesting) {
    return enter(node, Step::kTesting,
                 fmt::format("The agent has evidence of the repair. Running the Job of {}.", options_.test_job));
  }
  const auto park_because = [&](const std::string& why) {
    return enter(node, Step::kInspection, fmt::format("{}. Remove the label {} to try again.", why, kInspectionLabel));
  };
  const Result<TestResult> result = cluster_.run_test(node);
  if (!result) {
    if (now_ - node.remediation->step_began <= options_.test_deadline) return propagate(result);
    return park_because("The test Job could not be run: " + result.error().message);
  }
  if (*result == TestResult::kPassed) return return_to_service(node);
  if (*result == TestResult::kFailed) return park_because("The test Job failed");
  log_decision(node, "its test Job is running");  // the Job has a deadline of its own
  return {};
}

Result<> Controller::park(Node& node, std::string_view why) {
  return enter(node, Step::kInspection,
               fmt::format("{} It is not rebooted, and stays cordoned until the label {} is removed. {}", why,
                           kInspectionLabel, node.agent.fault));
}

Result<> Controller::return_to_service(Node& node) {
  const Remediation remediation = *node.remediation;
  node.remediation.reset();
  // The cordon of a released node belongs to whoever took it over.
  if (remediation.step != Step::kReleased) {
    const std::string_view cordon =
        remediation.cordoned_by_us ? "Uncordoning it." : "Someone else cordoned it, so it stays so.";
    announce(node, {.reason = "GpuNodeReturned",
                    .key = format_time(remediation.began),
                    .message = fmt::format("The agent shows no fault any more. {}", cordon),
                    .warning = false});
    if (remediation.cordoned_by_us) node.unschedulable = false;
    if (remediation.drained) node.returns.push_back(now_);
  }
  if (node.returns.size() > kMaxReturnsPerDay)
    node.returns.erase(node.returns.begin(), node.returns.end() - kMaxReturnsPerDay);
  return write(node);
}

Result<> Controller::enter(Node& node, Step step, std::string message) {
  Remediation& remediation = *node.remediation;
  remediation.step = step;
  remediation.step_began = now_;
  remediation.message = std::move(message);
  if (step == Step::kInspection) node.has_inspection_label = true;
  return write(node).map([&] { announce_step(node); });
}

Result<> Controller::write(Node& node) {
  const Result<bool> leading = cluster_.hold_lease();
  if (!leading) return propagate(leading);
  if (!*leading) return fail(ErrorCode::kConflict, "another controller has taken the Lease");
  return cluster_.write_node(node);
}

void Controller::announce(const Node& node, const Announcement& announcement) {
  const std::string name =
      kube_api::event_name(fmt::format("{}/{}/{}", node.name, announcement.reason, announcement.key));
  const bool is_new = !announced_last_round_.contains(name) && !announced_.contains(name);
  if (is_new && options_.act) {
    const auto posted = cluster_.post_event(node, {.name = name,
                                                   .warning = announcement.warning,
                                                   .reason = std::string(announcement.reason),
                                                   .message = sanitize(announcement.message, 1000),
                                                   .at = now_});
    if (!posted) {
      os::log("{}: {} (its Event waits: {})", node.name, announcement.message, posted.error().message);
      return;
    }
  }
  if (is_new) os::log("{}: {}", node.name, announcement.message);
  announced_.insert(name);
}

void Controller::announce_step(const Node& node) {
  const Remediation& remediation = *node.remediation;
  announce(node, {.reason = event_reason(remediation.step),
                  .key = format_time(remediation.step_began),
                  .message = remediation.message,
                  .warning = remediation.step != Step::kTesting});
}

}  // namespace gpuwitness::remediate
