#include "base/csv.h"

#include "base/text.h"

namespace gpuwitness {

std::vector<std::string> split_csv(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool in_quotes = false;
  for (size_t at = 0; at < line.size(); ++at) {
    if (in_quotes && line.substr(at, 2) == R"("")") {
      cells.back() += '"';
      ++at;
    } else if (line[at] == '"') {
      in_quotes = !in_quotes;
    } else if (line[at] == separator && !in_quotes) {
      cells.emplace_back();
    } else {
      cells.back() += line[at];
    }
  }
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

}  // namespace gpuwitness
