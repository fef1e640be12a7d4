#include "apps/verify/verify.h"

#include <unistd.h>

#include "apps/agent/control.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

using verify::Verdict;

constexpr Duration kFirstProgressAfter = 5s;
constexpr Duration kProgressInterval = 30s;

Health health_like(Verdict verdict) {
  if (verdict == Verdict::kPassed) return Health::kHealthy;
  return verdict == Verdict::kFailed ? Health::kUnhealthy : Health::kUnknown;
}

std::string describe_effect(const verify::Outcome& outcome) {
  if (!outcome.agent) return "Nothing has changed for an agent.\n";
  std::string text;
  for (const Incident& incident : outcome.agent->incidents) {
    if (incident.closed) {
      text += fmt::format("Closed {}: {}\n", incident.id, headline(incident));
    } else if (incident.pci && std::ranges::count(outcome.failed_gpus, *incident.pci) > 0) {
      text += fmt::format("Open as {}: {}\n", incident.id, headline(incident));
    } else {
      text += fmt::format("Closes as soon as the GPU answers the agent: {}\n", headline(incident));
    }
  }
  for (const std::string& warning : outcome.agent->warnings) text += warning + "\n";
  return text.empty() ? "The agent has taken note.\n" : text;
}

std::string describe_outcome(const verify::Outcome& outcome) {
  std::string text = fmt::format(
      "{}: {} for {}, judged by {}\n", styled(name(outcome.verdict), health_like(outcome.verdict)),
      counted(outcome.gpus.size(), "GPU"), format_duration(outcome.ended - outcome.started),
      outcome.tools.empty() ? "the exit status and the load" : "the output of " + join(outcome.tools, " and "));
  for (const std::string& reason : outcome.reasons) text += fmt::format("  {}\n", reason);
  Table table({"GPU", "PCI", "VERDICT", "WHY"});
  for (const verify::GpuVerdict& gpu : outcome.gpus)
    table.add({or_dash(gpu.index), gpu.pci.text(), styled(name(gpu.finding.verdict), health_like(gpu.finding.verdict)),
               gpu.finding.why});
  text += "\n" + table.text() + "\n";
  for (const std::string& remark : outcome.remarks) text += fmt::format("Also: {}\n", remark);
  return text + describe_effect(outcome);
}

verify::Options verify_options(const Arguments& arguments) {
  verify::Options options{.command = arguments.operands(),
                          .is_forced = arguments.is_on(opt::kForce),
                          .deadline = arguments.duration(opt::kDeadline).value_or(0ms),
                          .ask_agent = [&] { return ask_report_quietly(arguments); },
                          .on_output = [](std::string_view text) { os::write_all(STDERR_FILENO, text); }};
  const std::string gpus = arguments.text(opt::kGpu);
  for (const std::string_view gpu : split(gpus, ",")) {
    if (arguments.is_set(opt::kGpu)) options.gpus.emplace_back(gpu);
  }
  options.on_progress = [next = kFirstProgressAfter,
                         deadline = options.deadline](const verify::Progress& progress) mutable {
    if (progress.elapsed < next) return;
    next = progress.elapsed + kProgressInterval;
    os::log("{} of at most {}; {} of {} under load", format_duration(progress.elapsed), format_duration(deadline),
            progress.gpus_under_load, counted(progress.gpus, "GPU"));
  };
  return options;
}

int run_verify(const Arguments& arguments) {
  if (arguments.operands().empty())
    return report_error({"verify needs your load test: gpuwitness verify -- gpu_burn 300"}, kExitWrongCall);
  auto node = node_setup(arguments);
  if (!node) return report_error(node.error(), kExitWrongCall);
  if (!arguments.is_flag(opt::kInterval)) node->hardware.interval = 1s;
  auto outcome = verify::verify(std::move(*node), verify_options(arguments));
  if (!outcome) {
    if (arguments.is_on(opt::kJson)) print_json(verify::Outcome{.reasons = {outcome.error().message}});
    return report_error(outcome.error(), kExitCannotTell);
  }

  const auto fact =
      verify::fact_of(*outcome, std::max(os::now().wall - outcome->started, outcome->ended - outcome->started));
  const std::optional<Report> agent = fact ? ask_report_quietly(arguments) : std::nullopt;
  if (fact && agent && !agent->replay) {
    if (auto reply = send_command(arguments, agent::kLoadTestRoute, to_json_text(*fact)))
      outcome->agent = std::move(*reply);
  } else if (fact) {
    outcome->remarks.emplace_back("no agent was told, as none answers this user in --state-dir");
  }
  if (arguments.is_on(opt::kJson)) {
    print_json(*outcome);
  } else {
    print(describe_outcome(*outcome));
  }
  return exit_status(health_like(outcome->verdict));
}

}  // namespace

Command verify_command() {
  return {.name = "verify",
          .summary = "Run your load test, and say what it proved",
          .options = observing_options(
              {&opt::kGpu, &opt::kForce, &opt::kDeadline, &opt::kPolicy, &opt::kJson, &opt::kStateDir}),
          .operands = "-- CMD...",
          .max_operands = SIZE_MAX,
          .run = run_verify,
          .footer =
              "It understands dcgmi diag -j, gpu-burn, nccl-tests and nvbandwidth. --gpu takes several, as 2,3.\n"
              "CMD's output goes to standard error. Exit status: 0 passed, 2 failed, 3 inconclusive."};
}

}  // namespace gpuwitness::cli
