#include "cli/describe.h"

#include <algorithm>

#include "base/text.h"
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

std::string first_few(std::vector<std::string> names) {
  constexpr size_t kNamed = 4;
  const size_t all = names.size();
  names.resize(std::min(all, kNamed));
  return join(names, ", ") + (all > kNamed ? fmt::format(" and {} more", all - kNamed) : "");
}

std::string gpu_table(const Report& report) {
  Table table({"GPU", "PCI", "MODEL", "HEALTH", "IN SERVICE", "POWER", "TEMP", "PROBLEM"});
  for (const GpuReport& gpu : report.gpus) {
    std::vector<std::string> problems;
    for (const Incident& incident : report.incidents) {
      if (incident.pci != gpu.pci && incident.id != gpu.kept_out_by) continue;
      problems.push_back(marked_title(incident.kind, incident.code, incident.drill) +
                         (incident.pci == gpu.pci ? "" : " (node)"));
    }
    if (gpu.passed_through) problems.emplace_back("(passed through)");
    table.add({gpu.index ? std::to_string(*gpu.index) : "-", gpu.pci.text(), or_dash(gpu.model), styled(gpu.health),
               gpu.in_service ? "yes" : styled("no", Style::kRed), with_unit(gpu.readings[Field::kPower], "W"),
               with_unit(gpu.readings[Field::kTemperature], "C"), join(problems, ", ")});
  }
  return table.text();
}

std::string why_unknown(const Report& report) {
  if (report.gpus.empty()) return "No NVIDIA GPU is known on this node.\n";
  if (report.health != Health::kUnknown) return "";
  return "Healthy needs the kernel log read to its end, and an answer from each GPU in one of the last three "
         "observations.\n";
}

}  // namespace

std::string process_name(const std::string& process, std::optional<int> pid) {
  if (!pid) return process;
  return process.empty() ? fmt::format("pid {}", *pid) : fmt::format("{} (pid {})", process, *pid);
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
  std::string since = fmt::format("{} ({} ago)", plain_time(incident.opened), format_duration(now - incident.opened));
  if (incident.count > 1)
    since += fmt::format("; {} times, last at {}", incident.count, plain_time(incident.last_seen));
  row("Since", since);
  row("Do", fmt::format("{} [{}]", styled(incident.remedy, Style::kBold), name(incident.action)));
  row("Clears when", incident.closes_when);
  std::vector<std::string> cut_off;
  cut_off.reserve(incident.cuts_off.size());
  for (const Pci& pci : incident.cuts_off) cut_off.push_back(pci.text());
  row("Cuts off", join(cut_off, ", "));
  row("Process", process_name(incident.process, incident.pid));
  row("Was held by", workload_list(incident.workloads));
  row("Was running", process_list(incident.processes));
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
  for (const Incident& incident : report.incidents) out += "\n" + describe(incident, report.at, false);
  std::string remarks;
  for (const GpuReport& gpu : report.gpus) {
    if (const std::string note = renumbering_note(gpu.index, gpu.nvidia_smi_index, gpu.pci); !note.empty())
      remarks += note + "\n";
    if (!gpu.workloads.empty())
      remarks += fmt::format("{} is held by {}.\n", gpu_name(gpu.index, gpu.pci), workload_list(gpu.workloads));
    if (gpu.leftover_memory_mib) {
      remarks +=
          fmt::format("{} has {:.0f} MiB in use although no pod holds it; look for a process that was left behind.\n",
                      gpu_name(gpu.index, gpu.pci), *gpu.leftover_memory_mib);
    }
  }
  const auto is_stale = [](const GpuReport& gpu) {
    return gpu.readings[Field::kTemperature].is_observed() && !gpu.readings[Field::kTemperature].fresh;
  };
  if (std::ranges::any_of(report.gpus, is_stale)) remarks += "Readings in parentheses are not fresh.\n";
  if (report.paused_until)
    remarks += fmt::format("Observation is paused until {}.\n", plain_time(*report.paused_until));
  if (report.admission == Admission::kQualifiedProfileOnly && !report.gpus.empty()) {
    remarks += "Observation keeps failing, so admission is qualified_profile_only.\n";
  }
  for (const SourceReport& source : report.sources) {
    if (!source.up)
      remarks += fmt::format("Source {} is {}: {}\n", source.name, styled("down", Style::kYellow), source.problem);
  }
  for (const ChannelStatus& one : report.channels) {
    if (one.problem.empty()) continue;
    remarks += fmt::format("Channel {} is {}, with {} waiting: {}\n", one.name, styled("failing", Style::kYellow),
                           counted(one.waiting, "card"), one.problem);
  }
  if (report.records_lost > 0) {
    remarks +=
        fmt::format("The kernel overwrote {} before they could be read.\n", counted(report.records_lost, "log record"));
  }
  return remarks.empty() ? out : out + "\n" + remarks;
}

std::string replay_banner(bool replay) {
  return replay ? styled("REPLAY: this is a recording, and no measurement of this machine.", Style::kYellow) + "\n"
                : "";
}

std::string process_list(const std::vector<Process>& processes) {
  std::vector<std::string> names;
  names.reserve(processes.size());
  for (const Process& process : processes) names.push_back(process_name(sanitize(process.name, 40), process.pid));
  return first_few(std::move(names));
}

std::string workload_list(const std::vector<Workload>& workloads) {
  std::vector<std::string> names;
  for (const Workload& one : workloads) {
    std::string text =
        one.name() + (one.owner.empty() || one.pod.empty() ? "" : fmt::format(" ({} {})", one.owner_kind, one.owner));
    if (std::ranges::count(names, text) == 0) names.push_back(std::move(text));
  }
  return first_few(std::move(names));
}

std::string change_table(const std::vector<Change>& changes) {
  const auto words = [](const std::optional<Reading::Value>& value, Reading::State state) {
    return to_string({state, value.value_or(Reading::Value())});
  };
  Table table({"BETWEEN", "AND", "GPU", "READING", "FROM", "TO"});
  for (const Change& one : changes) {
    table.add({format_time(one.from_at), format_time(one.to_at), one.pci.text(), one.reading,
               words(one.from, one.from_state), words(one.to, one.to_state)});
  }
  return table.text();
}

std::string incident_table(const std::vector<Incident>& incidents) {
  Table table({"OPENED", "INCIDENT", "ON", "WHAT", "SEVERITY", "ACTION", "COUNT", "STATE"});
  for (const Incident& one : incidents) {
    std::string state = styled("open", one.severity);
    if (one.closed && one.closed_by) {
      state = fmt::format("closed by {}{} after {}{}", name(*one.closed_by), one.by.empty() ? "" : " " + one.by,
                          format_duration(*one.closed - one.opened), one.note.empty() ? "" : ": " + one.note);
    }
    table.add({plain_time(one.opened), one.id, subject_name(one.kind, one.index, one.pci),
               marked_title(one.kind, one.code, one.drill), std::string(name(one.severity)),
               std::string(name(one.action)), std::to_string(one.count), state});
  }
  return table.text();
}

std::string event_table(const std::vector<EventRecord>& events) {
  Table table({"AT", "ON", "WHAT", "CLASS", "PROCESS"});
  for (const EventRecord& one : events) {
    table.add({plain_time(one.at), subject_name(one.kind, std::nullopt, one.pci),
               marked_title(one.kind, one.code, one.drill), std::string(name(one.event_class)),
               or_dash(process_name(one.process, one.pid))});
  }
  return table.text();
}

}  // namespace gpuwitness::cli
