#include <algorithm>

#include "apps/tools/explanation.h"
#include "apps/tools/history.h"
#include "base/text.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

using tools::Explanation;
using tools::GpuStory;

constexpr int kFirstSxid = 10000;
constexpr size_t kEventsPrinted = 10;

// "119", "xid119", "SXid 20034", or a kind.
Result<KernelEvent> parse_subject(const std::string& operand) {
  const std::string word = lower(operand);
  std::string_view text = word;
  const bool sxid = consume(text, "sxid");
  const bool xid = !sxid && consume(text, "xid");
  text.remove_prefix(std::min(text.find_first_not_of(" :=_"), text.size()));
  if (const int code = parse_integer<int>(text).value_or(-1); code >= 0) {
    return KernelEvent{.kind = sxid || (!xid && code >= kFirstSxid) ? Kind::kSxid : Kind::kXid, .code = code};
  }
  const auto kind = from_name<Kind>(word);
  if (kind && *kind >= Kind::kFellOffBus) return KernelEvent{.kind = *kind};
  return fail("'{}' is not a code; try gpuwitness explain 119, explain sxid 20034 or explain --gpu 0",
              sanitize(operand));
}

std::string_view consequence(const Explanation& entry) {
  if (entry.kind == Kind::kNotice) return "told from outside, and open until it is withdrawn";
  if (entry.kind == Kind::kInherited)
    return "taken over from the Kubernetes Node, and open until there is evidence of repair";
  if (entry.kind == Kind::kInitFailed) return "the GPU is unhealthy and leaves service until it answers";
  if (entry.kind == Kind::kDriverMismatch) return "degraded, and still in service, until nvidia-smi answers";
  if (entry.kind == Kind::kDriverError)
    return "the node is degraded or unhealthy, by the message; no GPU leaves service";
  if (entry.kind >= Kind::kMissing) return "found by observation, and open until an observation shows it gone";
  switch (entry.event_class) {
    case EventClass::kFatal:
      return entry.kind == Kind::kSxid ? "the node is unhealthy, and the GPUs that it cuts off leave service"
                                       : "the GPU is unhealthy and leaves service until there is evidence of repair";
    case EventClass::kWarning:
      return "degraded, and still in service, until 24 hours pass without a repeat or the node reboots";
    case EventClass::kApplication:
      return "a program's fault; the GPU stays healthy";
    case EventClass::kInfo:
      break;
  }
  return "recorded only";
}

int explain_code(const Arguments& arguments) {
  const auto policy = load_policy(arguments);
  if (!policy) return report_error(policy.error(), kExitWrongCall);
  const auto event = parse_subject(join(arguments.operands(), " "));
  if (!event) return report_error(event.error(), kExitWrongCall);
  const catalog::Entry* row = event->code ? catalog::find(event->kind, *event->code) : nullptr;
  const auto judgement = catalog::judge_in_full(*event, *policy);
  const bool opens_incident = judgement.event_class >= EventClass::kWarning;
  const Incident incident{.kind = event->kind,
                          .code = event->code,
                          .severity = health_of(judgement.event_class),
                          .action = judgement.action};
  const std::string_view closing_step = opens_incident && catalog::needs_operator_to_close(incident)
                                            ? " If the incident stays open after that, run gpuwitness set-healthy."
                                            : "";
  const Explanation entry{
      .kind = event->kind,
      .code = event->code,
      .known = row != nullptr || !event->code,
      .mnemonic = row != nullptr ? std::string(row->mnemonic) : "",
      .event_class = judgement.event_class,
      .action = judgement.action,
      .summary = catalog::summary(*event),
      .remedy = catalog::remedy(event->kind, judgement.action, names_a_gpu(event->kind)).append(closing_step),
      .note = std::string(catalog::note(event->kind, event->code))};
  if (arguments.is_on(opt::kJson)) {
    print_json(entry);
    return 0;
  }
  Table table;
  table.add({"Class",
             fmt::format("{}: {}", styled(name(entry.event_class), health_of(entry.event_class)), consequence(entry))});
  table.add({"Do", fmt::format("{} [{}]", entry.remedy, name(entry.action))});
  if (!entry.note.empty()) table.add({"Note", entry.note});
  if (judgement != catalog::classify(*event)) table.add({"Policy", "This site's policy sets the class or action."});
  if (!entry.mnemonic.empty()) table.add({"Driver's name", entry.mnemonic});
  print(
      fmt::format("{}: {}\n{}", styled(title(entry.kind, entry.code), Style::kBold), entry.summary, table.text("  ")));
  return 0;
}

std::string describe_story(const GpuStory& story, Time now) {
  const GpuReport& gpu = story.gpu;
  std::string out =
      replay_banner(story.replay) + fmt::format("{}: {}, {}\n", styled(gpu_name(gpu.index, gpu.pci), Style::kBold),
                                                styled(gpu.health), gpu.in_service ? "in service" : "out of service");
  out += fmt::format("  model {}, UUID {}, serial {}\n", or_dash(gpu.model), or_dash(gpu.uuid), or_dash(gpu.serial));
  if (const std::string note = renumbering_note(gpu.index, gpu.nvidia_smi_index, gpu.pci); !note.empty())
    out += "  " + note + "\n";
  if (!gpu.workloads.empty()) out += "  held by " + tools::workload_list(gpu.workloads) + "\n";
  if (!gpu.processes.empty()) out += "  in use by " + tools::process_list(gpu.processes) + "\n";
  std::vector<Incident> closed;
  for (const Incident& incident : story.incidents) {
    if (incident.closed) {
      closed.push_back(incident);
    } else {
      out += "\n" + cli::describe(incident, now, true);
    }
  }
  if (closed.size() == story.incidents.size()) out += "\nNo open incident.\n";
  if (!closed.empty()) out += "\nEarlier incidents\n" + incident_table(closed);
  auto events = story.events;
  keep_last(events, kEventsPrinted);
  if (!events.empty()) out += "\nLatest kernel events\n" + event_table(events);
  auto changes = story.changes;
  keep_last(changes, kEventsPrinted);
  return changes.empty() ? out : out + "\nLatest changes\n" + change_table(changes);
}

int explain_gpu(const Arguments& arguments) {
  const auto report = ask_report(arguments);
  if (!report) return report.error();
  const auto found = find_gpu(*report, arguments.text(opt::kGpu));
  if (!found) return report_error(found.error(), kExitFailed);
  const auto past = ask_history(arguments);
  if (!past) return past.error();
  GpuStory story{.gpu = **found, .replay = report->replay};
  const GpuReport& gpu = story.gpu;
  for (const Incident& one : past->incidents) {
    const bool same_card = !gpu.uuid.empty() && one.uuid == gpu.uuid;
    if (one.pci == gpu.pci || same_card || one.id == gpu.kept_out_by) story.incidents.push_back(one);
  }
  std::ranges::stable_partition(story.incidents, [](const Incident& one) { return !one.closed; });
  std::ranges::copy_if(past->events, std::back_inserter(story.events),
                       [&](const EventRecord& one) { return one.pci == gpu.pci; });
  std::ranges::copy_if(past->changes, std::back_inserter(story.changes),
                       [&](const Change& one) { return one.pci == gpu.pci; });
  if (arguments.is_on(opt::kJson)) {
    print_json(story);
  } else {
    print(describe_story(story, report->at));
  }
  return 0;
}

int explain(const Arguments& arguments) {
  if (arguments.text(opt::kGpu).empty() == arguments.operands().empty()) {
    return report_error({"explain takes either a code, as in explain 119, or --gpu"}, kExitWrongCall);
  }
  return arguments.operands().empty() ? explain_gpu(arguments) : explain_code(arguments);
}

}  // namespace

Command explain_command() {
  return {.name = "explain",
          .summary = "Say what an Xid means, or tell one GPU's story",
          .options = {&opt::kGpu, &opt::kJson, &opt::kPolicy, &opt::kStateDir, &opt::kConfig},
          .operands = "[CODE]",
          .max_operands = 2,
          .run = explain};
}

}  // namespace gpuwitness::cli
