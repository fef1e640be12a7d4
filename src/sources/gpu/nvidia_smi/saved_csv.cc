#include "sources/gpu/nvidia_smi/saved_csv.h"

#include <algorithm>

#include "base/csv.h"
#include "base/text.h"
#include "sources/gpu/nvidia_smi/columns.h"
#include "sources/gpu/nvidia_smi/smi_output.h"

namespace gpuwitness::gpu {
namespace {

constexpr size_t kMaxCsvLineBytes = 16384;
constexpr std::string_view kReasonColumn = "clocks_throttle_reasons.";

// A header has a field's first name, whichever was asked for.
constexpr std::pair<std::string_view, std::string_view> kHeaderNames[] = {
    {"clocks.current.sm", "clocks.sm"},
    {"clocks.current.graphics", "clocks.gr"},
    {"clocks.current.memory", "clocks.mem"},
    {"clocks.max.memory", "clocks.max.mem"},
    {"pcie.link.gen.gpucurrent", "pcie.link.gen.current"},
    {"gpu_name", "name"},
    {"gpu_uuid", "uuid"},
    {"gpu_serial", "serial"},
    {"gpu_bus_id", "pci.bus_id"},
    {"ecc.errors.uncorrected.aggregate.sram.thresholdexceeded",
     "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded"},
};
// The first will do where the second is not there.
constexpr std::pair<std::string_view, std::string_view> kSubstitutes[] = {
    {"clocks.gr", "clocks.sm"}, {"power.draw.average", "power.draw"}, {"power.draw.instant", "power.draw"}};

std::string field_in_header(std::string_view cell) {
  const std::string name = replace_all(lower(trim(before(cell, "["))), "clocks_event_reasons.", kReasonColumn);
  const auto* other = std::ranges::find(kHeaderNames, name, [](const auto& names) { return names.first; });
  return other == std::end(kHeaderNames) ? name : std::string(other->second);
}

// A spreadsheet writes "99%", "71,5" in much of the world, and errors and flags in any letter case.
std::string as_nvidia_smi_wrote(std::string_view cell, const Column& column) {
  if (column.type == CellType::kThrottleMask) return lower(cell);
  if (column.type == CellType::kFlag) return capitalised(lower(cell));
  if (column.type != CellType::kNumber || cell.empty() || !is_digit(cell[0])) return std::string(cell);
  return replace_all(before(before(cell, "%"), kNoBreakSpace), ",", ".");
}

std::vector<std::string> fields_in_header(std::string_view line, char separator) {
  std::vector<std::string> fields = split_csv(line, separator);
  for (std::string& cell : fields) cell = field_in_header(cell);
  for (const auto& [substitute, wanted] : kSubstitutes) {
    if (std::ranges::count(fields, wanted) == 0) std::ranges::replace(fields, substitute, std::string(wanted));
  }
  return fields;
}

bool is_header(const std::vector<std::string>& fields) {
  const auto is_reading = [](const std::string& field) {
    return contains(field, ".") && (find_column(field) != nullptr || field.starts_with(kReasonColumn));
  };
  const auto is_word = [](const std::string& field) { return field.empty() || has_only_alnum_and(field, "._ #"); };
  return fields.size() > 1 && std::ranges::all_of(fields, is_word) && std::ranges::any_of(fields, is_reading);
}

// Of the first of `names` that is there.
std::optional<size_t> position_of(const std::vector<std::string>& fields,
                                  std::initializer_list<std::string_view> names) {
  for (const std::string_view wanted : names) {
    const auto found = std::ranges::find(fields, wanted);
    if (found != fields.end()) return found - fields.begin();
  }
  return std::nullopt;
}

}  // namespace

std::optional<SavedCsv> SavedCsv::with_header(std::string_view line) {
  if (line.size() > kMaxCsvLineBytes) return std::nullopt;
  for (const char separator : kCsvSeparators) {
    SavedCsv csv;
    csv.separator_ = separator;
    csv.fields_ = fields_in_header(line, separator);
    if (!is_header(csv.fields_)) continue;
    csv.time_column_ = position_of(csv.fields_, {"timestamp"});
    csv.gpu_column_ = position_of(csv.fields_, {"pci.bus_id", "index", "uuid", "serial"});
    csv.host_column_ = position_of(csv.fields_, {"hostname", "host", "node"});
    return csv;
  }
  return std::nullopt;
}

bool SavedCsv::has(Field field) const {
  return std::ranges::any_of(fields_, [&](const std::string& name) {
    const Column* column = find_column(name);
    return column != nullptr ? column->field == field
                             : field == Field::kThrottleReasons && name.starts_with(kReasonColumn);
  });
}

std::optional<SavedCsv::Row> SavedCsv::split(std::string_view line) const {
  Row row{split_csv(line.substr(0, kMaxCsvLineBytes), separator_)};
  if (row.cells.size() != fields_.size()) return std::nullopt;
  if (time_column_) row.time = row.cells[*time_column_];
  if (host_column_) row.host = row.cells[*host_column_];
  // Such as [N/A] or [GPU is lost].
  if (gpu_column_ && !row.cells[*gpu_column_].starts_with('[')) row.gpu = row.cells[*gpu_column_];
  return row;
}

GpuSnapshot SavedCsv::readings_of(const Row& row, const Pci& stand_in) const {
  std::vector<std::string> fields = fields_;
  std::vector<std::string> cells = row.cells;
  std::optional<uint64_t> mask;  // of the reasons that have a column each
  for (size_t i = 0; i < fields.size(); ++i) {
    if (const Column* column = find_column(fields[i])) cells[i] = as_nvidia_smi_wrote(cells[i], *column);
    for (const ThrottleReasonInfo& reason : known_throttle_reasons()) {
      if (!fields[i].starts_with(kReasonColumn) || after(fields[i], ".") != reason.name) continue;
      mask = mask.value_or(0) | (lower(cells[i]) == "active" ? reason.driver_mask : 0);
    }
    if (fields[i] == "pci.bus_id" && !parse_pci(cells[i])) cells[i] = stand_in.text();
  }
  const auto add_unless_there = [&](const char* field, std::string cell) {
    if (std::ranges::count(fields, field) > 0) return;
    fields.emplace_back(field);
    cells.push_back(std::move(cell));
  };
  add_unless_there("pci.bus_id", stand_in.text());
  if (mask) add_unless_there("clocks_throttle_reasons.active", fmt::format("0x{:x}", *mask));
  QueryOutput output = parse_cells({cells.begin(), cells.end()}, fields, {});
  return output.gpus.empty() ? GpuSnapshot{.pci = stand_in} : std::move(output.gpus[0]);
}

}  // namespace gpuwitness::gpu
