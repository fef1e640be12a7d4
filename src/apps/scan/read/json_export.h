// Reads JSON from a log service as it streams by, so that an export of any size takes little memory.
#pragma once

#include <functional>
#include <streambuf>
#include <vector>

#include "apps/scan/read/export_record.h"
#include "platform/archive/stream.h"

namespace gpuwitness::scan {

// Whether a text that starts like this is for JsonExport. journalctl -o json is not: it is read faster as lines.
bool is_json_export(std::string_view start);

// A record is an element of a list, or a whole document, that has a message. Objects inside it only lengthen the names
// of its fields. As a Stream, this gives the text after the JSON. It blocks when its source does. Not thread-safe.
class JsonExport : public archive::Stream, private std::streambuf {
 public:
  using Sink = std::function<void(const ExportRecord&, uint64_t line)>;

  explicit JsonExport(archive::Stream& source) : source_(source) {}

  // Reads one document after another, for as long as the text looks like JSON. The error is the first damage found.
  Result<> read_records(const Sink& sink);
  // The number of the line that has been reached.
  uint64_t line();
  bool ends_without_newline() const { return last_byte_ != '\n'; }

  Result<size_t> read(std::span<char> buffer) override;

 private:
  class Handler;

  int_type underflow() override;
  bool skip_to_document();

  archive::Stream& source_;
  std::vector<char> buffer_ = std::vector<char>(65536);
  std::optional<Error> source_error_;
  const char* counted_to_ = nullptr;
  uint64_t line_ = 1;
  char last_byte_ = '\n';
  size_t bytes_in_value_ = 0;
};

}  // namespace gpuwitness::scan
