#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "apps/scan/read/boot_follower.h"
#include "apps/scan/read/bug_report.h"
#include "apps/scan/read/job_log.h"
#include "apps/scan/read/telemetry.h"
#include "apps/scan/runs.h"
#include "sources/gpu/nvidia_smi/saved_query.h"
#include "sources/kernel_log/parser/parser.h"

namespace gpuwitness::scan {

// Reads the text of one host in one file: kernel lines, nvidia-smi's output, the fabric manager's lines, a job's
// errors, or a bug report with all of these. It looks only at the lines with a needle, and at the first and last of
// each block. It never blocks. Not thread-safe.
class LogReader {
 public:
  // Is offered each line that is looked at, with its number. Returns whether it took the line for another host.
  using Diversion = std::function<bool(const ParsedLine&, uint64_t number)>;

  static bool has_needle(std::string_view text);

  // `log` has the names. It keeps a reference to the rules.
  LogReader(SavedLog log, const Rules& rules);

  // `block` holds whole lines, and the first has this number. Returns how many line ends it has.
  uint64_t read(std::string_view block, uint64_t first_line, const Envelope& envelope = {},
                const Diversion& divert = {});
  void set_host(std::string_view host) { log_.host = host; }
  // In a bug report every line is the report's host's, whatever the line says.
  bool is_in_bug_report() const { return outline_.is_open(); }
  bool has_kernel_lines() const { return log_.content == Content::kKernelLog; }
  // One log, or one for each section of a bug report.
  std::vector<SavedLog> finish();

 private:
  // What one call of read() is working on.
  struct Piece {
    std::string_view text;
    const Envelope& envelope;
    const Diversion& divert;
  };

  void begin_section(const BugReportOutline::Section& section);
  void end_log();
  void note_content(Content content) { log_.content = std::max(log_.content, content); }
  void note_problem(std::string_view cause);

  uint64_t read_piece(const Piece& piece, uint64_t first_line);
  void look_for_kernel_line(const Piece& piece);
  void look_for_boot_time(std::string_view text);
  // `text` is a line of the piece. Returns whether the kernel's parser is to read it.
  bool look_at(const Piece& piece, std::string_view text, uint64_t number);
  void recall_minute(std::string_view earlier_lines, uint64_t count);
  std::string_view date_of(const kernel_log::Prefix& prefix, const Envelope& envelope) const;
  void read_other_line(const ParsedLine& line, const kernel_log::Prefix& prefix, uint64_t number);
  void continue_query(std::string_view lines, uint64_t first_line);
  void continue_telemetry(std::string_view lines, uint64_t first_line);
  void end_query();
  void add_driver_finding(Finding finding, std::string_view date, uint64_t number);

  const Rules& rules_;
  std::vector<SavedLog> done_;
  SavedLog log_;
  std::optional<RunCollector> runs_;  // of `log_`
  kernel_log::Parser parser_{kernel_log::Parser::Mode::kSaved};
  BugReportOutline outline_;
  BootFollower boots_;
  JobLog job_;

  uint64_t last_looked_at_ = 0;  // a line's number
  std::string minute_;           // of the current line, if that has only dmesg -H's distance from the one before
  std::string last_date_;        // of the last line that was looked at and had one

  std::unique_ptr<Telemetry> telemetry_;          // from a header of saved readings on
  std::unique_ptr<gpu::SavedQueryParser> query_;  // while nvidia-smi's output lasts
  uint64_t query_line_ = 0;                       // its first
  uint64_t query_last_line_ = 0;  // that it has been given, which can lie ahead of the line being looked at
};

}  // namespace gpuwitness::scan
