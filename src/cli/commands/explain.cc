#include "apps/tools/explanation.h"
#include "apps/tools/history.h"
#include "base/text.h"
#include "catalog/language.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/describe.h"
#include "cli/setup.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

constexpr size_t kStoryRowsPrinted = 10;  // of the kernel events, and of the changes

std::string describe_explanation(const tools::Explanation& entry) {
  Table table;
  table.add({"Class",
             fmt::format("{}: {}", styled(name(entry.event_class), health_of(entry.event_class)), entry.consequence)});
  table.add({"Do", entry.remedy});
  if (!entry.note.empty()) table.add({"Note", entry.note});
  if (entry.set_by_policy) table.add({"Policy", "This site's policy sets the class or action."});
  if (!entry.mnemonic.empty()) table.add({"Driver's name", entry.mnemonic});
  return fmt::format("{}: {}\n{}", styled(title(entry.kind, entry.code), Style::kBold), entry.summary,
                     table.text("  "));
}

int explain_code(const Arguments& arguments) {
  const auto policy = load_policy(arguments);
  if (!policy) return report_error(policy.error(), kExitWrongCall);
  const auto explanation = tools::explain(join(arguments.operands(), " "), *policy);
  if (!explanation) return report_error(explanation.error(), kExitWrongCall);
  if (arguments.is_on(opt::kJson)) {
    print_json(*explanation);
  } else {
    print(describe_explanation(*explanation));
  }
  return 0;
}

std::string describe_gpu(const GpuReport& gpu) {
  std::string out = fmt::format("{}: {}, {}\n", styled(gpu_name(gpu.index, gpu.pci), Style::kBold), styled(gpu.health),
                                gpu.in_service ? "in service" : "out of service");
  out += fmt::format("  model {}, UUID {}, serial {}\n", or_dash(gpu.model), or_dash(gpu.uuid), or_dash(gpu.serial));
  if (const std::string note = renumbering_note(gpu.index, gpu.nvidia_smi_index, gpu.pci); !note.empty())
    out += "  " + note + "\n";
  if (gpu.hold) out += "  held " + describe(*gpu.hold) + "\n";
  if (gpu.untested_since)
    out += fmt::format("  repaired at {}, and not yet seen under load\n", plain_time(*gpu.untested_since));
  if (!gpu.workloads.empty()) out += "  used by " + tools::workload_list(gpu.workloads) + "\n";
  if (!gpu.processes.empty()) out += "  in use by " + tools::process_list(gpu.processes) + "\n";
  return out;
}

std::string comparison_table(const std::vector<tools::ComparedReading>& rows) {
  Table table({"READING", "THIS GPU", "ITS PEERS"});
  for (const tools::ComparedReading& row : rows)
    table.add({catalog::Language().call("reading", name(row.field)), or_dash(row.own), or_dash(row.peers)});
  return table.text();
}

std::string describe_story(tools::GpuStory story, Time now) {
  std::string out = replay_banner(story.replay) + describe_gpu(story.gpu);
  std::vector<Incident> closed;
  for (const Incident& incident : story.incidents) {
    if (incident.closed) {
      closed.push_back(incident);
    } else {
      out += "\n" + describe(incident, now, /*all_lines=*/true);
    }
  }
  if (closed.size() == story.incidents.size()) out += "\nNo open incident.\n";
  if (!story.comparison.empty()) out += "\n" + comparison_table(story.comparison);
  if (!closed.empty()) out += "\nEarlier incidents\n" + incident_table(closed);
  keep_last(story.events, kStoryRowsPrinted);
  if (!story.events.empty()) out += "\nLatest kernel events\n" + event_table(story.events);
  if (!story.changes.empty()) out += "\nLatest changes\n" + change_table(story.changes, kStoryRowsPrinted);
  return out;
}

int explain_gpu(const Arguments& arguments) {
  const auto report = ask_report(arguments);
  if (!report) return report.error();
  const auto past = ask_history(arguments);
  if (!past) return past.error();
  const auto story = tools::gpu_story(*past, *report, arguments.text(opt::kGpu));
  if (!story) return report_error(story.error(), kExitFailed);
  if (arguments.is_on(opt::kJson)) {
    print_json(*story);
  } else {
    print(describe_story(*story, report->at));
  }
  return 0;
}

int explain(const Arguments& arguments) {
  const bool has_gpu = arguments.is_set(opt::kGpu);
  const bool has_subject = !arguments.operands().empty();
  if (has_gpu == has_subject)
    return report_error({"explain takes either a code, as in explain 119, or --gpu"}, kExitWrongCall);
  return has_gpu ? explain_gpu(arguments) : explain_code(arguments);
}

}  // namespace

Command explain_command() {
  return {.name = "explain",
          .summary = "Say what an Xid means, or tell one GPU's story",
          .options = {&opt::kGpu, &opt::kJson, &opt::kPolicy, &opt::kStateDir, &opt::kConfig},
          .operands = "[CODE]",
          .max_operands = 4,
          .run = explain};
}

}  // namespace gpuwitness::cli
