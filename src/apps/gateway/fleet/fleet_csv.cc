// Add columns at the end, and never rename one.
#include "apps/gateway/fleet/fleet_csv.h"

#include <cctype>

#include "base/text.h"
#include "model/event.h"

namespace gpuwitness::gateway {
namespace {

// Some spreadsheets split at semicolons whatever the quotes say, so what follows one can start a cell too.
std::string cell(std::string_view text) {
  std::string out = "\"";
  bool may_start = true;
  for (const char c : text) {
    if (may_start && c != ' ' && c != '"' && std::isalnum(static_cast<unsigned char>(c)) == 0) out += '\'';
    may_start = c == ';' || c == ',' || (may_start && (c == ' ' || c == '"'));
    out.append(c == '"' ? 2 : 1, c);
  }
  return out + '"';
}

// The columns that hold text which may look like a number or a time.
constexpr std::string_view kTextColumns[] = {"node", "cluster", "pci",  "model",        "driver", "name",
                                             "job",  "by",      "note", "acknowledged", "held"};

class Csv {
 public:
  Csv(std::vector<std::string> header, CsvReader reader) : header_(std::move(header)), reader_(reader) {
    if (reader == CsvReader::kSpreadsheet) text_ = kByteOrderMark;
    add(header_);
  }

  void add(std::vector<std::string> cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      const bool may_be_converted = !cells[i].empty() && is_digit(cells[i][0]) && reader_ == CsvReader::kSpreadsheet;
      cells[i] = cell(cells[i]);
      if (may_be_converted && std::ranges::count(kTextColumns, header_[i]) > 0) cells[i].insert(1, "'");
    }
    text_ += join(cells, ",") + "\r\n";
  }

  std::string take() { return std::move(text_); }

 private:
  std::vector<std::string> header_;
  CsvReader reader_;
  std::string text_;
};

void add_gpu(Csv& csv, const FleetNode& node, const FleetGpu& gpu) {
  std::vector<std::string> incidents;
  std::string acknowledged;
  for (const FleetIncident& incident : node.incidents) {
    const bool is_of_this_gpu =
        incident.pci.empty() ? !incident.index || incident.index == gpu.index : incident.pci == gpu.pci;
    if (is_of_this_gpu) incidents.push_back(fmt::format("{} ({})", incident.title(), incident.action));
    if (is_of_this_gpu && incident.ack) acknowledged = incident.ack->who_and_why();
  }
  const auto word = [](bool flag) { return flag ? "true" : "false"; };
  csv.add({node.node, std::string(name(node.health)), word(node.silent), word(node.replay), word(node.paused),
           node.last_seen ? format_time(*node.last_seen) : "", gpu.index ? std::to_string(*gpu.index) : "", gpu.pci,
           gpu.uuid, gpu.model, gpu.driver, std::string(name(gpu.health)), gpu.in_service ? word(*gpu.in_service) : "",
           join(incidents, " / "), node.cluster, std::string(name(node.seen_through)), acknowledged,
           gpu.hold ? gpu.hold->who_and_why() : ""});
}

}  // namespace

std::string to_csv(const Fleet& fleet, CsvReader reader) {
  Csv csv({"node", "node_health", "silent", "replay", "paused", "last_seen", "gpu", "pci", "uuid", "model", "driver",
           "health", "in_service", "incidents", "cluster", "seen_through", "acknowledged", "held"},
          reader);
  for (const FleetNode& node : fleet.nodes) {
    if (node.gpus.empty()) add_gpu(csv, node, {});
    for (const FleetGpu& gpu : node.gpus) add_gpu(csv, node, gpu);
  }
  return csv.take();
}

std::string to_csv(const Timeline& timeline, CsvReader reader) {
  Csv csv({"node", "cluster", "pci", "uuid", "what", "state", "opened", "closed", "closed_by", "by", "note"}, reader);
  for (const TimelineEntry& entry : timeline.entries) {
    std::vector<std::string> row = {entry.node, entry.cluster};
    const std::string state(name(entry.state));
    if (const auto& hold = entry.hold)
      row.insert(row.end(),
                 {hold->pci.text(), hold->uuid, "hold", state, format_time(hold->at), "", "", hold->by, hold->note});
    if (const auto& one = entry.incident) {
      const OperatorNote said = one->by.empty() ? one->ack.value_or(OperatorNote()) : OperatorNote{one->by, one->note};
      row.insert(row.end(), {one->pci ? one->pci->text() : "", one->uuid,
                             (one->drill ? "DRILL " : "") + title(one->kind, one->code), state,
                             format_time(one->opened), one->closed ? format_time(*one->closed) : "",
                             one->closed_by ? std::string(name(*one->closed_by)) : "", said.by, said.note});
    }
    csv.add(std::move(row));
  }
  return csv.take();
}

std::string to_csv(const Ranking& ranking, CsvReader reader) {
  Csv csv({"node", "cluster", "gpu", "pci", "uuid", "model", "job", "clock_mhz", "power_watts", "peers", "within_job",
           "clock_ratio", "power_ratio", "slow"},
          reader);
  const auto text = [](const auto& value) { return fmt::format("{}", value); };
  for (const RankedGpu& gpu : ranking.gpus) {
    csv.add({gpu.node, gpu.cluster, gpu.index ? text(*gpu.index) : "", gpu.pci, gpu.uuid, gpu.model, gpu.job,
             text(gpu.clock_mhz), text(gpu.power_watts), text(gpu.peers), text(gpu.is_compared_within_job),
             text(gpu.clock_ratio), text(gpu.power_ratio), text(gpu.slow)});
  }
  return csv.take();
}

std::string to_csv(const Losses& losses, CsvReader reader) {
  Csv csv({"by", "name", "gpu_hours", "times", "node", "pci", "cluster"}, reader);
  for (const auto& [by, list] :
       {std::pair{"code", &losses.by_code}, {"model", &losses.by_model}, {"driver", &losses.by_driver}}) {
    for (const LostHours& lost : *list) csv.add({by, lost.name, fmt::format("{:.2f}", lost.gpu_hours), "", "", "", ""});
  }
  for (const Offender& offender : losses.repeat_offenders)
    csv.add({"card", offender.uuid, fmt::format("{:.2f}", offender.gpu_hours), std::to_string(offender.times),
             offender.node, offender.pci, offender.cluster});
  csv.add({"time", "node off", fmt::format("{:.2f}", losses.off_gpu_hours), "", "", "", ""});
  csv.add({"drain", "other GPUs", fmt::format("{:.2f}", losses.drained_gpu_hours), "", "", "", ""});
  return csv.take();
}

}  // namespace gpuwitness::gateway
