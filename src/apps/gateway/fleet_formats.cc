// The fleet as JSON and as CSV. Add keys and last columns; never rename one.
#include <cctype>

#include "apps/gateway/fleet.h"
#include "base/text.h"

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

void add_row(std::string& csv, std::vector<std::string> cells) {
  for (std::string& one : cells) one = cell(one);
  csv += join(cells, ",") + "\r\n";
}

void add_gpu(std::string& csv, const FleetNode& node, const FleetGpu& gpu) {
  std::vector<std::string> incidents;
  for (const FleetIncident& one : node.incidents) {
    if (one.pci == gpu.pci || one.pci.empty()) incidents.push_back(fmt::format("{} ({})", one.title(), one.action));
  }
  const auto word = [](bool flag) { return flag ? "true" : "false"; };
  add_row(csv, {node.node, std::string(name(node.health)), word(node.silent), word(node.replay), word(node.paused),
                node.last_seen ? format_time(*node.last_seen) : "", gpu.index ? std::to_string(*gpu.index) : "",
                gpu.pci, gpu.uuid, gpu.model, gpu.driver, std::string(name(gpu.health)),
                gpu.in_service ? word(*gpu.in_service) : "", join(incidents, " / ")});
}

}  // namespace

std::string to_csv(const Fleet& fleet) {
  std::string csv;
  add_row(csv, {"node", "node_health", "silent", "replay", "paused", "last_seen", "gpu", "pci", "uuid", "model",
                "driver", "health", "in_service", "incidents"});
  for (const FleetNode& node : fleet.nodes) {
    if (node.gpus.empty()) add_gpu(csv, node, {});
    for (const FleetGpu& gpu : node.gpus) add_gpu(csv, node, gpu);
  }
  return csv;
}

std::string to_csv(const Losses& losses) {
  std::string csv;
  add_row(csv, {"by", "name", "gpu_hours", "times", "node", "pci"});
  for (const auto& [by, list] :
       {std::pair{"code", &losses.by_code}, {"model", &losses.by_model}, {"driver", &losses.by_driver}}) {
    for (const LostHours& one : *list) add_row(csv, {by, one.name, fmt::format("{:.2f}", one.gpu_hours), "", "", ""});
  }
  for (const Offender& one : losses.repeat_offenders)
    add_row(csv,
            {"card", one.uuid, fmt::format("{:.2f}", one.gpu_hours), std::to_string(one.times), one.node, one.pci});
  return csv;
}

}  // namespace gpuwitness::gateway
