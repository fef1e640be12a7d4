#include "cli/describe.h"

#include <algorithm>
#include <map>

#include "apps/tools/throttling.h"
#include "base/text.h"
#include "catalog/wording.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

constexpr const char* kRebootRow = "the node rebooted";
constexpr size_t kFewestGpusInOneParagraph = 3;  // or all that the node has

std::string marked_title(Kind kind, std::optional<int> code, bool drill) {
  return (drill ? "DRILL " : "") + catalog::title_in_words(kind, code);
}

std::string with_unit(const Reading& reading, std::string_view unit) {
  if (reading.state == Reading::State::kUnsupported) return "-";
  if (!reading.is_observed()) return "?";
  const auto* number = std::get_if<double>(&reading.value);
  const std::string text = number != nullptr ? fmt::format("{:.0f} {}", *number, unit) : to_string(reading);
  return reading.fresh ? text : styled("(" + text + ")", Style::kDim);
}

// "1590 MHz (software power cap)"
std::string clock_cell(const Readings& readings) {
  const std::string clock = with_unit(readings[Field::kSmClock], "MHz");
  std::vector<std::string> reasons = readings.throttle_reasons();
  std::erase(reasons, tools::kIdleReason);
  return reasons.empty() ? clock : fmt::format("{} ({})", clock, describe_throttle_reasons(reasons));
}

std::string gpu_table(const Report& report) {
  Table table({"GPU", "PCI", "MODEL", "HEALTH", "IN SERVICE", "POWER", "TEMP", "CLOCK", "PROBLEM"});
  for (const GpuReport& gpu : report.gpus) {
    std::vector<std::string> problems;
    for (const Incident& incident : report.incidents) {
      if (incident.pci != gpu.pci && incident.id != gpu.kept_out_by) continue;
      problems.push_back(marked_title(incident.kind, incident.code, incident.drill) +
                         (incident.pci == gpu.pci ? "" : " (node)"));
    }
    if (gpu.hold || gpu.untested_since) problems.push_back(gpu.hold ? "held" : standing_of(gpu));
    if (gpu.passed_through) problems.emplace_back("(passed through)");
    table.add({or_dash(gpu.index), gpu.pci.text(), or_dash(gpu.model), styled(gpu.health),
               gpu.in_service ? "yes" : styled("no", Style::kRed), with_unit(gpu.readings[Field::kPower], "W"),
               with_unit(gpu.readings[Field::kTemperature], "C"), clock_cell(gpu.readings), join(problems, ", ")});
  }
  return table.text();
}

std::string why_unknown(const Report& report) {
  if (report.no_gpus) return "This node has never had an NVIDIA GPU, so nothing is reported about it.\n";
  if (report.gpus.empty()) return "No NVIDIA GPU is known on this node.\n";
  if (report.health != Health::kUnknown) return "";
  return "Healthy needs the kernel log read to its end, and an answer from each GPU in one of the last three "
         "observations.\n";
}

bool has_stale_readings(const GpuReport& gpu) {
  const Reading& temperature = gpu.readings[Field::kTemperature];
  return temperature.is_observed() && !temperature.fresh;
}

// One line for the GPUs of one command.
std::string hold_remarks(const Report& report) {
  std::map<std::string, std::vector<std::string>> gpus_by_note;
  for (const GpuReport& gpu : report.gpus) {
    if (gpu.hold) gpus_by_note[describe(*gpu.hold)].push_back(gpu.index ? std::to_string(*gpu.index) : gpu.pci.text());
  }
  std::string text;
  for (const auto& [note, gpus] : gpus_by_note) text += fmt::format("GPU {}: held {}\n", join(gpus, ", "), note);
  if (std::ranges::any_of(report.gpus, &GpuReport::awaits_test))
    text += "To end the wait for a load test: gpuwitness verify -- YOUR-TEST. To skip it: gpuwitness release --gpu G\n";
  return text;
}

std::string gpu_remarks(const Report& report) {
  std::string text = hold_remarks(report);
  for (const GpuReport& gpu : report.gpus) {
    if (const std::string note = renumbering_note(gpu.index, gpu.nvidia_smi_index, gpu.pci); !note.empty())
      text += note + "\n";
    if (!gpu.workloads.empty())
      text += fmt::format("{} is used by {}.\n", gpu_name(gpu.index, gpu.pci), tools::workload_list(gpu.workloads));
    if (gpu.leftover_memory_mib) {
      text +=
          fmt::format("{} has {:.0f} MiB in use although no pod holds it; look for a process that was left behind.\n",
                      gpu_name(gpu.index, gpu.pci), *gpu.leftover_memory_mib);
    }
  }
  if (std::ranges::any_of(report.gpus, has_stale_readings)) text += "Readings in parentheses are not fresh.\n";
  return text;
}

// What keeps the agent itself from doing all of its work.
std::string agent_remarks(const Report& report) {
  std::string text;
  if (report.paused_until) text += fmt::format("Observation is paused until {}.\n", plain_time(*report.paused_until));
  if (report.admission == Admission::kQualifiedProfileOnly && !report.gpus.empty())
    text += "No GPU answers nvidia-smi. Until one does, none beyond the profile is offered to a scheduler.\n";
  for (const SourceReport& source : report.sources) {
    if (source.up) continue;
    text += fmt::format("Source {} is {}: {}\n", catalog::Language().call("source", source.name),
                        styled("down", Style::kYellow), source.problem);
  }
  for (const ChannelStatus& channel : report.channels) {
    if (channel.problem.empty()) continue;
    text += fmt::format("Channel {} is {}, with {} waiting: {}\n", channel.name, styled("failing", Style::kYellow),
                        counted(channel.waiting, "message"), channel.problem);
  }
  if (report.records_lost > 0) {
    text +=
        fmt::format("The kernel overwrote {} before they could be read.\n", counted(report.records_lost, "log record"));
  }
  return text;
}

std::string value_cell(const std::optional<Reading::Value>& value, Reading::State state) {
  const auto* reasons = value ? std::get_if<std::vector<std::string>>(&*value) : nullptr;
  if (reasons != nullptr && !reasons->empty()) return describe_throttle_reasons(*reasons);
  return to_string({state, value.value_or(Reading::Value())});
}

std::vector<std::string> cells_of(const Change& change) {
  const std::string from_at = format_time(change.from_at);
  const std::string to_at = format_time(change.to_at);
  if (change.reading == "boot") return {from_at, to_at, kRebootRow, "", ""};
  return {from_at, to_at, catalog::Language().call("reading", change.reading),
          value_cell(change.from, change.from_state), value_cell(change.to, change.to_state)};
}

std::string headline_on(const Incident& incident, std::string_view subject) {
  return fmt::format("{}{} on {}", incident.replay ? "REPLAY " : "",
                     marked_title(incident.kind, incident.code, incident.drill), subject);
}

std::string paragraph(const std::string& heading, const Incident& incident, Time now, bool all_lines) {
  Table table;
  const auto row = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) table.add({styled(label, Style::kDim), text});
  };
  const Time onset = catalog::onset_of(incident);
  std::string since = fmt::format("{} ({} ago)", plain_time(onset), format_duration(now - onset));
  if (incident.count > 1)
    since += fmt::format("; {} times, last at {}", incident.count, plain_time(incident.last_seen));
  row("Since", since);
  row("Do", styled(incident.remedy, Style::kBold));
  if (incident.ack) row("Acknowledged", describe(*incident.ack));
  row("Clears when", incident.closes_when);
  std::vector<std::string> cut_off;
  cut_off.reserve(incident.cuts_off.size());
  for (const Pci& pci : incident.cuts_off) cut_off.push_back(pci.text());
  row("Cuts off", join(cut_off, ", "));
  row("Process", tools::process_name(incident.process, incident.pid));
  row("Was used by", tools::workload_list(incident.workloads));
  row("Was running", tools::process_list(incident.processes));
  row("Evidence", incident.evidence);
  for (const std::string& line : incident.lines) {
    if (all_lines && line != incident.evidence) row("", line);
  }
  row("Incident", incident.id);
  return fmt::format("{}: {}\n{}", styled(heading, incident.severity), incident.summary, table.text("  "));
}

// A remedy can hold a command with the incident's id or its GPU's address.
std::string remedy_for_any(const Incident& incident) {
  const std::string remedy = incident.pci ? replace_all(incident.remedy, incident.pci->text(), "ADDRESS") : "";
  const auto id = incident.arguments.find(catalog::argument::kIncident);
  return id == incident.arguments.end() || id->second.empty() ? remedy : replace_all(remedy, id->second, "ID");
}

bool is_same_fault(const Incident& a, const Incident& b) {
  const auto traits = [](const Incident& one) {
    return std::tuple(one.kind, one.code, one.severity, one.drill, one.summary, remedy_for_any(one), one.closes_when,
                      one.ack ? one.ack->who_and_why() : "");
  };
  return a.index && b.index && traits(a) == traits(b);
}

// For one fault on several GPUs. The time and the evidence are those of the first to show it.
std::string shared_paragraph(const std::vector<Incident>& group, size_t gpu_count, Time now) {
  Incident shared = std::ranges::min(group, {}, &Incident::opened);
  shared.remedy = remedy_for_any(shared);
  shared.evidence = fmt::format("GPU {}: {}", or_dash(shared.index), shared.evidence);
  shared.workloads.clear();
  shared.processes.clear();
  std::vector<std::string> indexes;
  std::vector<std::string> ids;
  for (const Incident& incident : group) {
    indexes.push_back(or_dash(incident.index));
    if (!incident.id.empty()) ids.push_back(fmt::format("{} (GPU {})", incident.id, indexes.back()));
    shared.processes.insert(shared.processes.end(), incident.processes.begin(), incident.processes.end());
    for (const Workload& workload : incident.workloads) {
      if (std::ranges::count(shared.workloads, workload) == 0) shared.workloads.push_back(workload);
    }
  }
  shared.id = join(ids, ", ");
  const std::string gpus =
      group.size() == gpu_count ? fmt::format("all {} GPUs", gpu_count) : "GPUs " + join(indexes, ", ");
  return paragraph(headline_on(shared, gpus), shared, now, /*all_lines=*/false);
}

}  // namespace

std::string describe(const OperatorNote& note) {
  return fmt::format("by {} at {}{}{}", note.by, plain_time(note.at),
                     note.until ? ", until " + plain_time(*note.until) : "", note.note.empty() ? "" : ": " + note.note);
}

std::string incident_state(const Incident& incident) {
  if (!incident.closed || !incident.closed_by)
    return styled("open", incident.severity) + (incident.ack ? ", acknowledged by " + incident.ack->who_and_why() : "");
  const std::string why = incident.by.empty() ? catalog::describe_closing(*incident.closed_by, catalog::Language())
                                              : incident.by + " ran set-healthy";
  return fmt::format("closed after {}: {}{}", format_duration(*incident.closed - incident.opened), why,
                     incident.note.empty() ? "" : " (" + incident.note + ")");
}

std::string headline(const Incident& incident) {
  return headline_on(incident, subject_name(incident.kind, incident.index, incident.pci));
}

std::string action_in_words(Action action) { return catalog::Language().call("action", name(action)); }

std::string describe(const Incident& incident, Time now, bool all_lines) {
  return paragraph(headline(incident), incident, now, all_lines);
}

std::string describe(const std::vector<Incident>& incidents, size_t gpu_count, Time now) {
  std::vector<std::vector<Incident>> groups;
  for (const Incident& incident : incidents) {
    const auto alike =
        std::ranges::find_if(groups, [&](const auto& group) { return is_same_fault(group[0], incident); });
    (alike == groups.end() ? groups.emplace_back() : *alike).push_back(incident);
  }
  std::string text;
  for (const std::vector<Incident>& group : groups) {
    if (group.size() > 1 && group.size() >= std::min(kFewestGpusInOneParagraph, gpu_count)) {
      text += "\n" + shared_paragraph(group, gpu_count, now);
      continue;
    }
    for (const Incident& incident : group) text += "\n" + describe(incident, now, /*all_lines=*/false);
  }
  return text;
}

std::string describe(Report report) {
  std::string out =
      replay_banner(report.replay) + fmt::format("{}: {}\n", styled(report.node, Style::kBold), styled(report.health));
  out += why_unknown(report);
  if (!report.gpus.empty()) out += "\n" + gpu_table(report);
  std::ranges::stable_sort(report.incidents, std::ranges::greater(), &Incident::severity);
  out += describe(report.incidents, report.gpus.size(), report.at);
  const std::string remarks = gpu_remarks(report) + agent_remarks(report);
  return remarks.empty() ? out : out + "\n" + remarks;
}

std::string replay_banner(bool replay) {
  return replay ? styled("REPLAY: this is a recording, and no measurement of this machine.", Style::kYellow) + "\n"
                : "";
}

std::string change_table(const std::vector<Change>& changes, size_t max_rows) {
  // The same change on several GPUs is one row.
  std::vector<std::pair<std::vector<std::string>, std::vector<std::string>>> rows;  // the cells, and the addresses
  std::map<std::vector<std::string>, size_t> places;
  for (const Change& change : changes) {
    const std::vector<std::string> cells = cells_of(change);
    const size_t place = places.try_emplace(cells, rows.size()).first->second;
    if (place == rows.size()) rows.emplace_back().first = cells;
    rows[place].second.push_back(change.pci.text());
  }
  keep_last(rows, max_rows);
  Table table({"BETWEEN", "AND", "READING", "FROM", "TO", "GPU"});
  for (auto& [cells, addresses] : rows) {
    cells.push_back(cells[2] == kRebootRow ? "" : join(addresses, ", "));
    table.add(cells);
  }
  return table.text();
}

std::string incident_table(const std::vector<Incident>& incidents) {
  Table table({"OPENED", "INCIDENT", "ON", "WHAT", "SEVERITY", "ACTION", "COUNT", "STATE"});
  for (const Incident& incident : incidents) {
    table.add({plain_time(incident.opened), incident.id, subject_name(incident.kind, incident.index, incident.pci),
               marked_title(incident.kind, incident.code, incident.drill), std::string(name(incident.severity)),
               action_in_words(incident.action), std::to_string(incident.count), incident_state(incident)});
  }
  return table.text();
}

std::string event_table(const std::vector<EventRecord>& events) {
  Table table({"AT", "ON", "WHAT", "CLASS", "PROCESS"});
  for (const EventRecord& event : events) {
    table.add({plain_time(event.at), subject_name(event.kind, std::nullopt, event.pci),
               marked_title(event.kind, event.code, event.drill), std::string(name(event.event_class)),
               or_dash(tools::process_name(event.process, event.pid))});
  }
  return table.text();
}

}  // namespace gpuwitness::cli
