#pragma once

#include <map>
#include <memory>

#include "apps/scan/read/headings.h"
#include "apps/scan/read/line_export.h"
#include "apps/scan/read/log_reader.h"

namespace gpuwitness::scan {

// Hands each line of one file to the reader of its host. It never blocks. Not thread-safe.
//
// Asking every line for its host is slow. So once the first lines have shown a single host, whole blocks go to that
// host's reader, until a line that the reader looks at, or the last of a block, is another's.
class HostSplitter {
 public:
  // It keeps a reference to the rules.
  HostSplitter(std::string file, const Rules& rules) : file_(std::move(file)), rules_(rules) {}

  // `block` holds whole lines.
  void read(std::string_view block);
  // For a record that ends on this line of the file.
  void read(const ExportRecord& record, uint64_t line);
  void set_next_line(uint64_t number) { next_line_ = number; }
  uint64_t next_line() const { return next_line_; }
  // At least one log.
  std::vector<SavedLog> finish();

 private:
  struct Host {
    std::unique_ptr<LogReader> reader;
    std::optional<std::string> first_line;    // if it was asked for its log: what it said, in case that is none
    std::optional<std::string> first_record;  // likewise, from a log service
  };
  using Hosts = std::map<LineOrigin, Host>;

  enum class Layout : uint8_t { kOneHost, kManyHosts };

  Hosts::iterator host_of(const LineOrigin& origin);
  bool is_foreign(std::string_view text, const ParsedLine& line);
  bool read_heading(std::string_view line);
  void read_line(std::string_view line, uint64_t number);
  Hosts::iterator host_in(std::string_view line, LineOrigin origin);
  void add_to_batch(Hosts::iterator host, std::string_view line, uint64_t number);
  void pass_whole(std::string_view block);  // to the current host, but for the lines that name another
  void flush_batch();

  std::string file_;
  const Rules& rules_;
  Hosts hosts_;
  Hosts::iterator current_ = hosts_.end();  // of the line before
  Layout layout_ = Layout::kOneHost;
  uint64_t next_line_ = 1;
  bool has_too_many_hosts_ = false;

  std::optional<LineExport> export_;
  Headings headings_;
  LineOrigin headed_;  // whose lines the last heading announced

  std::string batch_;  // lines in a row, for `current_`
  uint64_t batch_line_ = 0;
};

}  // namespace gpuwitness::scan
