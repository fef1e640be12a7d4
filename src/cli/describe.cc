#include "cli/describe.h"

#include <algorithm>
#include <map>

#include "apps/tools/throttling.h"
#include "base/text.h"
#include "catalog/wording.h"
#include "cli/terminal.h"

namespace gpuwitness::cli {
namespace {

std::string marked_title(Kind kind, std::optional<int> code, bool drill) {
  return (drill ? "DRILL " : "") + title(kind, code);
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
    text += "To end the wait for a load test: gpuwitness verify -- YOUR-TEST; or without one, gpuwitness release.\n";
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
    text += "Observation keeps failing, so admission is qualified_profile_only.\n";
  for (const SourceReport& source : report.sources) {
    if (source.up) continue;
    text += fmt::format("Source {} is {}: {}\n", source.name, styled("down", Style::kYellow), source.problem);
  }
  for (const ChannelStatus& channel : report.channels) {
    if (channel.problem.empty()) continue;
    text += fmt::format("Channel {} is {}, with {} waiting: {}\n", channel.name, styled("failing", Style::kYellow),
                        counted(channel.waiting, "card"), channel.problem);
  }
  if (report.records_lost > 0) {
    text +=
        fmt::format("The kernel overwrote {} before they could be read.\n", counted(report.records_lost, "log record"));
  }
  return text;
}

}  // namespace

std::string describe(const OperatorNote& note) {
  return fmt::format("by {} at {}{}{}", note.by, plain_time(note.at),
                     note.until ? ", until " + plain_time(*note.until) : "", note.note.empty() ? "" : ": " + note.note);
}

std::string incident_state(const Incident& incident) {
  if (!incident.closed || !incident.closed_by)
    return styled("open", incident.severity) + (incident.ack ? ", acknowledged by " + incident.ack->who_and_why() : "");
  std::string text = fmt::format("closed by {}", name(*incident.closed_by));
  if (!incident.by.empty()) text += " " + incident.by;
  text += " after " + format_duration(*incident.closed - incident.opened);
  if (!incident.note.empty()) text += ": " + incident.note;
  return text;
}

std::string headline(const Incident& incident) {
  return fmt::format("{}{}{}", incident.replay ? "REPLAY " : "", incident.drill ? "DRILL " : "",
                     title_on_subject(incident));
}

std::string describe(const Incident& incident, Time now, bool all_lines) {
  Table table;
  const auto row = [&](std::string_view label, const std::string& text) {
    if (!text.empty()) table.add({styled(label, Style::kDim), text});
  };
  const Time onset = catalog::onset_of(incident);
  std::string since = fmt::format("{} ({} ago)", plain_time(onset), format_duration(now - onset));
  if (incident.count > 1)
    since += fmt::format("; {} times, last at {}", incident.count, plain_time(incident.last_seen));
  row("Since", since);
  row("Do", fmt::format("{} [{}]", styled(incident.remedy, Style::kBold), name(incident.action)));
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
  return fmt::format("{}: {}\n{}", styled(headline(incident), incident.severity), incident.summary, table.text("  "));
}

std::string describe(Report report) {
  std::string out =
      replay_banner(report.replay) + fmt::format("{}: {}\n", styled(report.node, Style::kBold), styled(report.health));
  out += why_unknown(report);
  if (!report.gpus.empty()) out += "\n" + gpu_table(report);
  std::ranges::stable_sort(report.incidents, std::ranges::greater(), &Incident::severity);
  for (const Incident& incident : report.incidents) out += "\n" + describe(incident, report.at, /*all_lines=*/false);
  const std::string remarks = gpu_remarks(report) + agent_remarks(report);
  return remarks.empty() ? out : out + "\n" + remarks;
}

std::string replay_banner(bool replay) {
  return replay ? styled("REPLAY: this is a recording, and no measurement of this machine.", Style::kYellow) + "\n"
                : "";
}

std::string change_table(const std::vector<Change>& changes) {
  const auto cell = [](const std::optional<Reading::Value>& value, Reading::State state) {
    return to_string({state, value.value_or(Reading::Value())});
  };
  Table table({"BETWEEN", "AND", "GPU", "READING", "FROM", "TO"});
  for (const Change& change : changes) {
    table.add({format_time(change.from_at), format_time(change.to_at), change.pci.text(), change.reading,
               cell(change.from, change.from_state), cell(change.to, change.to_state)});
  }
  return table.text();
}

std::string incident_table(const std::vector<Incident>& incidents) {
  Table table({"OPENED", "INCIDENT", "ON", "WHAT", "SEVERITY", "ACTION", "COUNT", "STATE"});
  for (const Incident& incident : incidents) {
    table.add({plain_time(incident.opened), incident.id, subject_name(incident.kind, incident.index, incident.pci),
               marked_title(incident.kind, incident.code, incident.drill), std::string(name(incident.severity)),
               std::string(name(incident.action)), std::to_string(incident.count), incident_state(incident)});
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
