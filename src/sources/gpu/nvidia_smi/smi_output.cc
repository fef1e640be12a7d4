#include "sources/gpu/nvidia_smi/smi_output.h"

#include <algorithm>

#include "base/text.h"
#include "sources/gpu/nvidia_smi/columns.h"

namespace gpuwitness::gpu {
namespace {

constexpr size_t kMaxGpus = 256;
constexpr size_t kMaxProcesses = 256;  // per GPU

std::optional<Unreachable> parse_unreachable(std::string_view line) {
  std::string_view text = after(line, "device handle for ");
  if (!consume(text, "GPU") && !consume(text, "gpu")) return std::nullopt;
  consume(text, " ");
  Unreachable gpu{.pci = consume_pci(text)};
  if (!gpu.pci) {
    gpu.index = consume_integer<int>(text);
    consume(text, ": ");
    gpu.pci = consume_pci(text);
  }
  consume(text, ": ");
  gpu.reason = sanitize(text, 200);
  if (contains(text, "reset must occur")) gpu.probe_status = ProbeStatus::kNeedsReset;
  return gpu;
}

// A row can be there and hold nothing but errors. That is no answer.
std::optional<std::string> only_errors(const GpuSnapshot& gpu) {
  const Reading& temperature = gpu.readings[Field::kTemperature];
  if (temperature.state != Reading::State::kUnavailable || temperature.is_forbidden()) return std::nullopt;
  const bool has_more = gpu.readings.number(Field::kSmClock) || gpu.readings.number(Field::kMemoryUsed);
  if (gpu.readings.number(Field::kPower) || (has_more && !gpu.uuid.empty())) return std::nullopt;
  return temperature.reason;
}

void parse_row(const std::vector<std::string_view>& cells, const std::vector<std::string>& fields,
               const std::vector<const Column*>& columns, Time at, QueryOutput& output) {
  GpuSnapshot gpu;
  std::optional<Pci> pci;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string& field = fields[i];
    const std::string_view cell =
        i + 1 < fields.size() ? cells[i] : std::string_view(cells[i].begin(), cells.back().end());
    if (cell == "[GPU is lost]" || (cell == "[GPU requires reset]" && gpu.probe_status != ProbeStatus::kLost)) {
      gpu.probe_status = cell == "[GPU is lost]" ? ProbeStatus::kLost : ProbeStatus::kNeedsReset;
      gpu.problem = cell.substr(1, cell.size() - 2);
    }
    if (const Column* column = columns[i]) {
      gpu.readings[column->field] = read_cell(cell, column->type, at);
      continue;
    }
    if (field == "index") gpu.index = parse_integer<int>(cell);
    if (field == "count") output.count = parse_integer<uint8_t>(cell).value_or(0);
    if (field == "pci.bus_id" || field == "gpu_bus_id") pci = cell == "[N/A]" ? kIntegratedGpu : parse_pci(cell);
    if (field == "uuid") gpu.uuid = plain_cell(cell);
    if (field == "serial") gpu.serial = plain_cell(cell);
    if (field == "name") gpu.model = plain_cell(cell);
    if (field == "pid" && parse_integer<int>(cell)) gpu.processes.push_back({parse_integer<int>(cell).value_or(0)});
    if (gpu.processes.empty()) continue;
    if (field == "used_gpu_memory") gpu.processes[0].memory_mib = read_cell(cell, CellType::kNumber, at).get<double>();
    if (field == "process_name") gpu.processes[0].name = sanitize(trim(cell), 200);
  }
  if (const auto error = gpu.probe_status == ProbeStatus::kAnswered ? only_errors(gpu) : std::nullopt) {
    gpu.probe_status = ProbeStatus::kLost;
    gpu.problem = *error;
  }
  if (!pci && gpu.probe_status != ProbeStatus::kAnswered) {
    return output.unreachable.push_back({gpu.index, std::nullopt, gpu.probe_status, gpu.problem});
  }
  if (!pci) return;
  gpu.pci = *pci;
  const auto earlier = std::ranges::find(output.gpus, gpu.pci, &GpuSnapshot::pci);
  if (earlier == output.gpus.end()) {
    if (output.gpus.size() < kMaxGpus) output.gpus.push_back(std::move(gpu));
  } else if (!gpu.processes.empty() && earlier->processes.size() < kMaxProcesses) {
    earlier->processes.push_back(std::move(gpu.processes[0]));
  }
}

// A link that sleeps to save power wakes when it is needed.
bool is_link_up(std::string_view line) { return line.ends_with("B/s") || contains(lower(line), "sleep"); }

// The nvlink commands print each GPU's line from -L, and then its own lines.
std::map<int, std::vector<std::string_view>> lines_by_gpu(std::string_view text) {
  constexpr size_t kMaxLines = 1024;
  std::map<int, std::vector<std::string_view>> gpus;
  std::vector<std::string_view>* lines = nullptr;
  for (std::string_view line : whole_lines(text)) {
    line = trim(line);
    if (consume(line, "GPU ")) {
      const auto index = consume_integer<uint8_t>(line);
      lines = index && line.starts_with(": ") ? &gpus[*index] : nullptr;
    } else if (lines != nullptr && lines->size() < kMaxLines) {
      lines->push_back(line);
    }
  }
  return gpus;
}

// Each release heads dmon's GPM columns in its own way, as "gract" or as "id=1". Their unit marks them, and they come
// in the order in which they were asked for.
void name_gpm_columns(const std::vector<std::string_view>& units, std::vector<std::string_view>& names) {
  constexpr std::string_view kAsked[] = {"gract", "smocc", "intutil", "mmaact", "dram", "fp64", "fp32", "fp16"};
  const auto is_gpm = [](std::string_view unit) { return unit.starts_with("GPM"); };
  if (units.size() != names.size() || std::ranges::count_if(units, is_gpm) != std::ssize(kAsked)) return;
  size_t next = 0;
  for (size_t column = 0; column < units.size(); ++column) {
    if (is_gpm(units[column])) names[column] = kAsked[next++];
  }
}

}  // namespace

std::vector<std::string_view> whole_lines(std::string_view text) {
  auto lines = split(text, "\n");
  lines.pop_back();
  for (std::string_view& line : lines) {
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  return lines;
}

QueryOutput parse_query(std::string_view text, const std::vector<std::string>& fields, Time at) {
  QueryOutput output;
  std::vector<const Column*> columns(fields.size());
  std::ranges::transform(fields, columns.begin(), find_column);
  for (const std::string_view line : whole_lines(text)) {
    const auto cells = split(line, ", ");
    if (cells.size() >= fields.size() && cells[0] != fields[0] && !line.starts_with("Unable to determine")) {
      parse_row(cells, fields, columns, at, output);
      continue;
    }
    if (output.message.empty()) output.message = sanitize(trim(line), 200);
    if (auto gpu = parse_unreachable(line); gpu && output.unreachable.size() < kMaxGpus) {
      output.unreachable.push_back(std::move(*gpu));
    }
    if (contains(line, "is not a valid field")) output.rejected_field = before(after(line, "\""), "\"");
  }
  return output;
}

std::map<int, Links> parse_nvlink_status(std::string_view text) {
  std::map<int, Links> gpus;
  for (const auto& [index, lines] : lines_by_gpu(text)) {
    Links& links = gpus[index];
    for (const std::string_view line : lines) {
      if (line.starts_with("Link ")) ++(is_link_up(line) ? links.up : links.inactive);
      links.supported = links.supported || line.starts_with("Link ") || contains(lower(line), "all links are inactive");
    }
  }
  return gpus;
}

std::map<int, std::map<Pci, std::vector<int>>> parse_nvlink_peers(std::string_view text) {
  std::map<int, std::map<Pci, std::vector<int>>> gpus;
  for (const auto& [index, lines] : lines_by_gpu(text)) {
    auto& peers = gpus[index];
    for (const std::string_view line : lines) {
      std::string_view rest = after(line, "Remote Device ");
      const auto device = consume_pci(rest);
      const auto link = consume(rest, ": Link ") ? parse_integer<uint8_t>(rest) : std::nullopt;
      if (device && link) peers[*device].push_back(*link);
    }
  }
  return gpus;
}

Counts parse_nvlink_errors(std::string_view text) {
  Counts gpus;
  for (const auto& [index, lines] : lines_by_gpu(text)) {
    for (const std::string_view line : lines) {
      const auto cells = split(line, ": ");
      const auto count = cells.size() == 3 ? parse_integer<uint64_t>(cells[2]) : std::nullopt;
      if (count) gpus[index][std::string(cells[1])] += static_cast<double>(*count);
      // Driver 470 prints "Link 0: 2 replay errors".
      const auto leading = cells.size() == 2 ? parse_integer<uint64_t>(before(cells[1], " ")) : std::nullopt;
      if (leading && line.ends_with(" replay errors")) gpus[index]["Replay Errors"] += static_cast<double>(*leading);
      if (leading && line.ends_with(" recovery errors"))
        gpus[index]["Recovery Errors"] += static_cast<double>(*leading);
    }
  }
  return gpus;
}

Counts parse_dmon(std::string_view text) {
  Counts gpus;
  std::vector<std::string_view> names;
  for (std::string_view line : whole_lines(text)) {
    const bool is_header = consume(line, "#");
    auto cells = split(line, " ");
    std::erase(cells, "");
    if (is_header && names.empty()) {
      names = cells;
    } else if (is_header) {
      name_gpm_columns(cells, names);
    }
    const auto index =
        is_header || cells.empty() || cells.size() != names.size() ? std::nullopt : parse_integer<uint8_t>(cells[0]);
    if (!index) continue;
    gpus[*index].clear();
    for (size_t i = 1; i < cells.size(); ++i) {
      if (const auto value = consume_decimal(cells[i])) gpus[*index][std::string(names[i])] = *value;
    }
  }
  return gpus;
}

std::map<std::string, std::vector<MigDevice>> parse_mig_devices(std::string_view text) {
  constexpr size_t kMaxDevices = 64;
  std::map<std::string, std::vector<MigDevice>> gpus;
  std::vector<MigDevice>* devices = nullptr;
  for (std::string_view line : whole_lines(text)) {
    line = trim(line);
    const std::string uuid = sanitize(before(after(line, "(UUID: "), ")"), 100);
    if (!consume(line, "MIG ")) {
      devices = line.starts_with("GPU ") && !uuid.empty() ? &gpus[uuid] : nullptr;
    } else if (devices != nullptr && !uuid.empty() && devices->size() < kMaxDevices) {
      const auto index = parse_integer<int>(trim(before(after(line, "Device"), ":")));
      devices->push_back({index.value_or(0), uuid, sanitize(before(line, " "), 40)});
    }
  }
  return gpus;
}

std::map<std::pair<int, int>, std::string> parse_topology(std::string_view text) {
  std::map<int, std::vector<std::string_view>> rows;
  for (std::string_view line : whole_lines(text)) {
    const auto index = consume(line, "GPU") ? consume_integer<uint8_t>(line) : std::nullopt;
    if (index && consume(line, "\t")) rows[*index] = split(line, "\t");
  }
  // The columns begin with the GPUs, in the order of the rows.
  std::map<std::pair<int, int>, std::string> paths;
  for (const auto& [from, cells] : rows) {
    size_t column = 0;
    for (const auto& to : rows) {
      if (to.first != from && column < cells.size()) paths[{from, to.first}] = sanitize(trim(cells[column]), 16);
      ++column;
    }
  }
  return paths;
}

std::set<std::string> parse_field_list(std::string_view text) {
  std::set<std::string> fields;
  for (std::string_view line : split(text, "\n")) {
    line = trim(line);
    if (line.size() < 3 || !line.starts_with('"') || !line.ends_with('"')) continue;
    const auto names = split(line.substr(1, line.size() - 2), "\" or \"");
    if (names[0].find_first_of("\" ") == std::string_view::npos) fields.insert(names.begin(), names.end());
  }
  return fields;
}

}  // namespace gpuwitness::gpu
