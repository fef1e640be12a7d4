// Parses the CSV that nvidia-smi --query-gpu=... -l has written: any columns, with or without units, and as a
// spreadsheet saves it again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/snapshot.h"

namespace gpuwitness::gpu {

// Immutable, so any thread may use it.
class SavedCsv {
 public:
  // Nothing unless the line is the header of such a file.
  static std::optional<SavedCsv> with_header(std::string_view line);

  bool operator==(const SavedCsv&) const = default;
  bool has(Field field) const;

  struct Row {
    std::vector<std::string> cells;
    std::string time;
    std::string host;
    std::string gpu;  // the cell that tells its GPU from the others; empty if no column does
  };
  // Nothing for a line with another number of cells.
  std::optional<Row> split(std::string_view line) const;
  // It gets `stand_in` as its address if the row has none.
  GpuSnapshot readings_of(const Row& row, const Pci& stand_in) const;

 private:
  char separator_ = ',';
  std::vector<std::string> fields_;  // of each column, in the spelling of columns.cc
  std::optional<size_t> time_column_;
  std::optional<size_t> gpu_column_;
  std::optional<size_t> host_column_;
};

}  // namespace gpuwitness::gpu
