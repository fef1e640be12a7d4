// Which nvidia-smi field gives which reading, and how a cell is read.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/reading.h"

namespace gpuwitness::gpu {

enum class CellType : uint8_t {
  kText,
  kLabelledText,  // drivers 535 to 570 put a word before it: "state  Completed", "status N/A"
  kNumber,
  kFlag,
  kThrottleMask,
};

struct Column {
  std::string_view name;  // the spelling that the most drivers accept
  Field field;
  CellType type;
  std::string_view other_name = {};  // asked for only where the driver lacks `name`
};

std::span<const Column> columns();
const Column* find_column(std::string_view field);

// Any cell can be a sentinel such as [N/A], and no sentinel is a value.
Reading read_cell(std::string_view cell, CellType type, Time at);
// The cell as text; empty if it is a sentinel.
std::string plain_cell(std::string_view cell);

}  // namespace gpuwitness::gpu
