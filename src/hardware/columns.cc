#include "hardware/columns.h"

#include <algorithm>

#include "core/text.h"

namespace gpuwitness::hardware {
namespace {

using enum Field;
using enum CellType;

constexpr Column kColumns[] = {
    {"driver_version", kDriverVersion, kText},
    {"gpu_recovery_action", kRecoveryAction, kText},
};

constexpr std::string_view kUnsupported[] = {
    "", "N/A", "[N/A]", "[Not Supported]", "[Requested functionality has been deprecated]", "[Function Not Found]",
};

}  // namespace

std::span<const Column> columns() { return kColumns; }

Reading read_cell(std::string_view cell, CellType /*type*/, Time at) {
  cell = trim(cell);
  if (std::ranges::count(kUnsupported, cell) > 0) return {};
  if (cell.starts_with('[') && cell.ends_with(']'))
    return Reading::unavailable(printable(cell.substr(1, cell.size() - 2), 100));
  return Reading::observed(printable(cell, 100), at);
}

std::string plain_cell(std::string_view cell) { return read_cell(cell, kText, {}).get<std::string>().value_or(""); }

}  // namespace gpuwitness::hardware
