#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuwitness {

// What spreadsheets put between cells.
constexpr std::string_view kCsvSeparators = ",;\t";

// The cells of one line, without their quotes and the white space around them. Thread-safe.
std::vector<std::string> split_csv(std::string_view line, char separator = ',');

}  // namespace gpuwitness
