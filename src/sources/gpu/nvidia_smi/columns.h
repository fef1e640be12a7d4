// Which call and column of nvidia-smi gives which reading, and how a cell is parsed. Thread-safe; nothing blocks.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/reading.h"
#include "sources/gpu/nvidia_smi/smi_query.h"

namespace gpuwitness::gpu {

enum class CellType : uint8_t {
  kText,
  kLabelledText,  // drivers 535 to 570 put a word before it: "state  Completed", "status N/A"
  kNumber,
  kFlag,
  kThrottleMask,
};

struct Column {
  Field field;
  SmiQuery query;
  std::string_view name;  // in that call; the spelling that the most drivers accept
  CellType type = CellType::kNumber;
  std::string_view other_name = {};  // asked for only where the driver lacks `name`
  int gpm_metric = 0;                // for kActivity, which asks by number
};

// The readings that `query` gives, in the order in which they are asked for.
std::span<const Column> columns(SmiQuery query = SmiQuery::kGpus);
// The column of the main query that has this name or other name; null if there is none.
const Column* find_column(std::string_view name);

// Any cell can be a sentinel such as [N/A], and no sentinel is a value.
Reading read_cell(std::string_view cell, CellType type, Time at);
// The cell as text; empty if it is a sentinel.
std::string plain_cell(std::string_view cell);

}  // namespace gpuwitness::gpu
