#include "sources/gpu/nvidia_smi/smi_output.h"

#include <algorithm>

#include "base/text.h"
#include "sources/gpu/nvidia_smi/columns.h"
#include "sources/gpu/probe.h"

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

// A row can be there and hold nothing but errors, which is no answer. Gives the error.
std::optional<std::string> only_errors(const GpuSnapshot& gpu) {
  const Reading& temperature = gpu.readings[Field::kTemperature];
  if (temperature.state != Reading::State::kUnavailable || temperature.is_forbidden()) return std::nullopt;
  if (gpu.readings.number(Field::kPower)) return std::nullopt;
  const bool has_other_values = gpu.readings.number(Field::kSmClock) || gpu.readings.number(Field::kMemoryUsed);
  if (has_other_values && !gpu.uuid.empty()) return std::nullopt;
  return temperature.reason;
}

// One line of CSV. It is about a GPU, or about one process on a GPU.
struct Row {
  GpuSnapshot gpu;
  std::optional<Pci> pci;
  std::optional<int> gpu_count;
  std::optional<Process> process;
};

// Any cell can say that the whole GPU is in trouble. Being lost outranks needing a reset.
void read_probe_status(std::string_view cell, GpuSnapshot& gpu) {
  if (cell == "[GPU is lost]") {
    gpu.probe_status = ProbeStatus::kLost;
    gpu.problem = "GPU is lost";
  } else if (cell == "[GPU requires reset]" && gpu.probe_status != ProbeStatus::kLost) {
    gpu.probe_status = ProbeStatus::kNeedsReset;
    gpu.problem = "GPU requires reset";
  }
}

void read_identity_cell(std::string_view field, std::string_view cell, Row& row) {
  if (field == "index") row.gpu.index = parse_integer<int>(cell);
  if (field == "count") row.gpu_count = parse_integer<uint8_t>(cell).value_or(0);
  if (field == "pci.bus_id" || field == "gpu_bus_id") row.pci = cell == "[N/A]" ? kIntegratedGpu : parse_pci(cell);
  if (field == "uuid") row.gpu.uuid = plain_cell(cell);
  if (field == "serial") row.gpu.serial = plain_cell(cell);
  if (field == "name") row.gpu.model = plain_cell(cell);
}

// "pid" must come before the process's other fields.
void read_process_cell(std::string_view field, std::string_view cell, std::optional<Process>& process) {
  if (field == "pid") {
    if (const auto pid = parse_integer<int>(cell)) process = Process{*pid};
  }
  if (!process) return;
  if (field == "used_gpu_memory") process->memory_mib = read_cell(cell, CellType::kNumber, {}).get<double>();
  if (field == "process_name") process->name = sanitize(trim(cell), 200);
}

// `field_columns` has the Column of each of `fields`, or null for one that is no reading.
Row parse_row(const std::vector<std::string_view>& cells, const std::vector<std::string>& fields,
              const std::vector<const Column*>& field_columns, Time at) {
  Row row;
  for (size_t i = 0; i < fields.size(); ++i) {
    const bool is_last = i + 1 == fields.size();  // it may contain commas, so it takes the rest of the line
    const std::string_view cell = is_last ? std::string_view(cells[i].begin(), cells.back().end()) : cells[i];
    read_probe_status(cell, row.gpu);
    if (const Column* column = field_columns[i]) {
      row.gpu.readings.set(column->field, read_cell(cell, column->type, at));
    } else {
      read_identity_cell(fields[i], cell, row);
      read_process_cell(fields[i], cell, row.process);
    }
  }
  if (row.gpu.probe_status != ProbeStatus::kAnswered) return row;
  if (const auto error = only_errors(row.gpu)) {
    row.gpu.probe_status = ProbeStatus::kLost;
    row.gpu.problem = *error;
  }
  return row;
}

void add_row(Row&& row, QueryOutput& output) {
  if (row.gpu_count) output.count = *row.gpu_count;
  if (!row.pci) {
    const bool is_broken = row.gpu.probe_status != ProbeStatus::kAnswered;
    if (is_broken) output.unreachable.push_back({row.gpu.index, std::nullopt, row.gpu.probe_status, row.gpu.problem});
    return;
  }
  auto gpu = std::ranges::find(output.gpus, *row.pci, &GpuSnapshot::pci);
  if (gpu == output.gpus.end()) {
    if (output.gpus.size() >= kMaxGpus) return;
    row.gpu.pci = *row.pci;
    output.gpus.reserve(output.count);  // a GpuSnapshot is large, and slow to move
    gpu = output.gpus.insert(output.gpus.end(), std::move(row.gpu));
  }
  if (row.process && gpu->processes.size() < kMaxProcesses) gpu->processes.push_back(std::move(*row.process));
}

// nvidia-smi tells these failures apart only by its words. The first row that matches counts.
ErrorCode classify_message(std::string_view message) {
  constexpr std::pair<std::string_view, ErrorCode> kPhrases[] = {
      {"mismatch", ErrorCode::kDriverMismatch},
      {"communicate", ErrorCode::kDriverNotLoaded},
      {"libnvidia-ml", ErrorCode::kDriverLibraryMissing},
      {"initialize NVML", ErrorCode::kDriverInaccessible},
      {"device handle", ErrorCode::kGpuLost},
      {"No devices", ErrorCode::kDriverHasNoGpu},
  };
  for (const auto& [phrase, code] : kPhrases) {
    if (contains(message, phrase)) return code;
  }
  return ErrorCode::kOther;
}

void add_message(std::string_view line, QueryOutput& output) {
  if (output.message.empty()) {
    output.message = sanitize(trim(line), 200);
    output.message_code = classify_message(output.message);
  }
  if (auto gpu = parse_unreachable(line); gpu && output.unreachable.size() < kMaxGpus) {
    output.unreachable.push_back(std::move(*gpu));
  }
  if (contains(line, "is not a valid field")) output.rejected_field = before(after(line, "\""), "\"");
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
  const auto asked = columns(SmiQuery::kActivity);
  const auto is_gpm = [](std::string_view unit) { return unit.starts_with("GPM"); };
  if (units.size() != names.size() || std::ranges::count_if(units, is_gpm) != std::ssize(asked)) return;
  size_t next = 0;
  for (size_t column = 0; column < units.size(); ++column) {
    if (is_gpm(units[column])) names[column] = asked[next++].name;
  }
}

// "Link 0: Replay Errors: 2". Driver 470 prints "Link 0: 2 replay errors".
void add_nvlink_errors(std::string_view line, Counts::mapped_type& totals) {
  const auto add = [&](std::string_view counter, std::string_view number) {
    if (const auto count = parse_integer<uint64_t>(number)) totals[std::string(counter)] += static_cast<double>(*count);
  };
  const auto cells = split(line, ": ");
  if (cells.size() == 3) add(cells[1], cells[2]);
  if (cells.size() != 2) return;
  if (line.ends_with(" replay errors")) add("Replay Errors", before(cells[1], " "));
  if (line.ends_with(" recovery errors")) add("Recovery Errors", before(cells[1], " "));
}

// One row of dmon, which begins with the GPU's index. It replaces that GPU's earlier sample.
void store_dmon_sample(std::vector<std::string_view> cells, const std::vector<std::string_view>& names, Counts& gpus) {
  if (cells.empty() || cells.size() != names.size()) return;
  const auto index = parse_integer<uint8_t>(cells[0]);
  if (!index) return;
  auto& sample = gpus[*index];
  sample.clear();
  for (size_t i = 1; i < cells.size(); ++i) {
    if (const auto value = consume_decimal(cells[i])) sample[std::string(names[i])] = *value;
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
  std::vector<const Column*> field_columns(fields.size());
  std::ranges::transform(fields, field_columns.begin(), find_column);
  for (const std::string_view line : whole_lines(text)) {
    const auto cells = split(line, ", ");
    const bool is_header = cells[0] == fields[0];
    const bool is_row = cells.size() >= fields.size() && !is_header && !line.starts_with("Unable to determine");
    if (is_row) {
      add_row(parse_row(cells, fields, field_columns, at), output);
    } else {
      add_message(line, output);
    }
  }
  return output;
}

QueryOutput parse_cells(const std::vector<std::string_view>& cells, const std::vector<std::string>& fields, Time at) {
  QueryOutput output;
  std::vector<const Column*> field_columns(fields.size());
  std::ranges::transform(fields, field_columns.begin(), find_column);
  add_row(parse_row(cells, fields, field_columns, at), output);
  return output;
}

Counts parse_nvlink_status(std::string_view text) {
  Counts gpus;
  for (const auto& [index, lines] : lines_by_gpu(text)) {
    double up = 0;
    double inactive = 0;
    bool has_nvlink = false;
    for (const std::string_view line : lines) {
      const bool is_link = line.starts_with("Link ");
      if (is_link || contains(lower(line), "all links are inactive")) has_nvlink = true;
      if (!is_link) continue;
      if (is_link_up(line)) {
        ++up;
      } else {
        ++inactive;
      }
    }
    if (has_nvlink) gpus[index] = {{"up", up}, {"inactive", inactive}};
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
    for (const std::string_view line : lines) add_nvlink_errors(line, gpus[index]);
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
    if (!is_header) {
      store_dmon_sample(std::move(cells), names, gpus);
    } else if (names.empty()) {
      names = cells;
    } else {
      name_gpm_columns(cells, names);  // the second header has the units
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
