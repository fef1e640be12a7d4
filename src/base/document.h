#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace gpuwitness {

// A file that the operator wrote, as a tree of text with line numbers for error messages.
struct Document {
  enum class Shape : uint8_t { kText, kList, kMap };

  Shape shape = Shape::kText;
  int line = 0;
  std::string key;  // under which its parent map holds it
  std::string text;
  std::vector<Document> items;

  bool is_map_or_empty() const { return shape == Shape::kMap || (shape == Shape::kText && text.empty()); }
};

// Reads YAML, and therefore JSON. A key that is given twice is an error. Thread-safe.
Result<Document> parse_document(std::string_view text);

}  // namespace gpuwitness
