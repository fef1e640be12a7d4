// Output for people. Text from outside must be sanitized before it gets here. Not thread-safe, and a write blocks
// while the reader does not read.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/time.h"
#include "model/enums.h"

namespace gpuwitness::cli {

// To standard output. A reader that has gone away, as `head` does, is no error.
void print(std::string_view text);
// Whether a result was lost, for example to a full disk.
bool output_failed();

template <class T>
void print_json(const T& value) {
  print(to_json_text(value, JsonStyle::kIndented) + "\n");
}

enum class Style : uint8_t { kBold, kDim, kGreen, kYellow, kRed };

// In colour if standard output is a terminal and NO_COLOR is not set.
std::string styled(std::string_view text, Style style);
std::string styled(std::string_view text, Health health);
// For text that goes into a file.
void turn_colour_off();
inline std::string styled(Health health) { return styled(name(health), health); }

// Aligns columns. The cells may be styled.
class Table {
 public:
  explicit Table(std::vector<std::string> header = {});
  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }
  std::string text(std::string_view indent = "") const;

 private:
  std::vector<std::vector<std::string>> rows_;
};

inline std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }
inline std::string or_dash(std::optional<int> number) { return number ? std::to_string(*number) : "-"; }

// A bar on standard error, if that is a terminal and the work takes a while. It is wiped at the end.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // In bytes; `total` is 0 if it is not known.
  void show(uint64_t done, uint64_t total);

 private:
  bool enabled_;
  bool drawn_ = false;
  Duration next_redraw_;  // an uptime
};

}  // namespace gpuwitness::cli
