#pragma once

#include <optional>

#include "apps/scan/read/export_record.h"

namespace gpuwitness::scan {

// The exports that are no JSON. It never blocks. Not thread-safe.
class LineExport {
 public:
  // Nothing unless such an export begins with this line, which must then be given to read() as well.
  static std::optional<LineExport> starting_at(std::string_view line);

  // Gives the record that ends with this line. An empty line ends the last one.
  std::optional<ExportRecord> read(std::string_view line);

 private:
  enum class Form : uint8_t {
    kCsv,
    kTail,    // of logcli or aws logs tail: a time, the labels or the stream's name, and the message
    kFields,  // of journalctl -o export or -o verbose: NAME=VALUE on each line
  };

  explicit LineExport(Form form, char separator = ',') : form_(form), separator_(separator) {}
  std::optional<ExportRecord> read_row(std::string_view line);
  std::optional<ExportRecord> read_field(std::string_view line);

  Form form_;
  char separator_;
  std::vector<std::string> names_;  // of CSV's columns
  ExportRecord record_;             // whose fields are being read
};

}  // namespace gpuwitness::scan
