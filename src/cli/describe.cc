#include "cli/describe.h"

#include "cli/terminal.h"
#include "core/text.h"

namespace gpuwitness::cli {
namespace {

std::string marked_title(Kind kind, std::optional<int> code, bool drill) {
  return (drill ? "DRILL " : "") + title(kind, code);
}

}  // namespace

std::string process_name(const std::string& process, std::optional<int> pid) {
  if (!pid) return process;
  return process.empty() ? fmt::format("pid {}", *pid) : fmt::format("{} (pid {})", process, *pid);
}

std::string headline(const Incident& incident) {
  return fmt::format("{} on {}", marked_title(incident.kind, incident.code, incident.drill),
                     subject_name(incident.kind, incident.index, incident.pci));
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
  row("Process", process_name(incident.process, incident.pid));
  row("Evidence", incident.evidence);
  for (const std::string& line : incident.lines) {
    if (all_lines && line != incident.evidence) row("", line);
  }
  row("Incident", incident.id);
  return fmt::format("{}: {}\n{}", styled(headline(incident), incident.severity), incident.summary, table.text("  "));
}

std::string incident_table(const std::vector<Incident>& incidents) {
  Table table({"OPENED", "INCIDENT", "ON", "WHAT", "SEVERITY", "ACTION", "COUNT", "STATE"});
  for (const Incident& one : incidents) {
    std::string state = styled("open", one.severity);
    if (one.closed && one.closed_by) {
      state = fmt::format("closed by {} after {}{}", name(*one.closed_by), format_duration(*one.closed - one.opened),
                          one.note.empty() ? "" : ": " + one.note);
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
