#pragma once

#include <string>
#include <string_view>

#include "sources/kernel_log/parser/prefix.h"

namespace gpuwitness::scan {

// What a log service says of a line that it has exported.
struct Envelope {
  enum class Writer : uint8_t { kUnknown, kKernel, kProgram };

  std::string date;
  Writer writer = Writer::kUnknown;
  std::string program;  // its name, if that is known
};

// One line of any shape, taken apart. Its views point into the line or into itself.
class ParsedLine {
 public:
  explicit ParsedLine(std::string_view line, const Envelope& envelope = {});
  ParsedLine(const ParsedLine&) = delete;
  ParsedLine& operator=(const ParsedLine&) = delete;

  // Whether only the kernel's log has lines of this shape.
  bool is_kernels() const;
  // Whether its time is dmesg -H's distance from the line before.
  bool has_relative_time() const;

  std::string_view text;  // without colours
  kernel_log::Prefix prefix;
  std::string_view message;  // a program's starts with its name

 private:
  Envelope::Writer writer_;
  std::string plain_;
  std::string date_;
  std::string message_;
};

}  // namespace gpuwitness::scan
