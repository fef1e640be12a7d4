#include "apps/scan/read/file_reader.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "apps/scan/read/host_splitter.h"
#include "apps/scan/read/journal_file.h"
#include "apps/scan/read/json_export.h"
#include "base/text.h"
#include "platform/archive/text_stream.h"
#include "platform/archive/unpack.h"
#include "platform/os/files.h"
#include "sources/kernel_log/parser/line_reader.h"
#include "sources/kernel_log/parser/partial_line.h"
#include "sources/kernel_log/parser/text_check.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kPeekedBytes = 16384;

// Counts what passes.
class CountedStream : public archive::Stream {
 public:
  CountedStream(archive::Stream& source, std::atomic<uint64_t>& count) : source_(source), count_(count) {}

  Result<size_t> read(std::span<char> buffer) override {
    auto size = source_.read(buffer);
    count_ += size.value_or(0);
    return size;
  }

 private:
  archive::Stream& source_;
  std::atomic<uint64_t>& count_;
};

// One file that is no archive, or one member.
class TextReader {
 public:
  TextReader(const std::string& name, const Rules& rules) : splitter_(name, rules) {}

  Result<> read(archive::Stream& source) {
    archive::PeekedStream text(source, kPeekedBytes);
    if (text.start().starts_with(kernel_log::kJournalSignature)) {
      note(read_journal_stream(text, [&](archive::Stream& entries) { return read_lines(entries); }));
      return {};
    }
    return is_json_export(text.start()) ? read_json(text) : read_lines(text);
  }

  Result<> read_lines(archive::Stream& text) {
    const auto read_block = [&](std::string_view block) {
      check_.look_at(block);
      if (check_.is_known_binary()) return false;
      has_wide_text_ = has_wide_text_ || archive::has_wide_text(block);
      splitter_.read(block);
      ends_without_newline_ = !block.ends_with('\n');
      return true;
    };
    kernel_log::LineReader lines;
    auto read = lines.read(text, read_block);
    if (kernel_log::classify_partial_line(lines.rest()) != kernel_log::PartialLine::kCodeIncomplete) {
      if (!lines.rest().empty()) read_block(lines.rest());
    } else if (!check_.is_known_binary()) {
      problems_.emplace_back("it is cut off in the middle of an Xid line");
    }
    return read;
  }

  void note(const Result<>& outcome) {
    if (!outcome) problems_.push_back(outcome.error().message);
  }

  std::vector<SavedLog> finish() {
    std::vector<SavedLog> logs = splitter_.finish();
    const auto is_nothing = [](const SavedLog& log) {
      return log.content == Content::kNothing && log.problems.empty();
    };
    const bool holds_nothing = std::ranges::all_of(logs, is_nothing);
    if (has_wide_text_ && !(holds_nothing && check_.looks_binary()))
      problems_.emplace_back("part of it is in UTF-16, as after PowerShell's >>; save all of it as UTF-8");
    if (holds_nothing) {
      logs.resize(1);
      explain_nothing(logs[0]);
    } else {
      std::erase_if(logs, is_nothing);
      logs[0].lines = splitter_.next_line() - (ends_without_newline_ ? 0 : 1);
      note(json_damage_);
    }
    // Any of its hosts may have had lines in what is lost.
    for (SavedLog& log : logs) {
      for (const std::string& problem : problems_) log.problems.push_back(about(log.file, problem));
    }
    return logs;
  }

 private:
  Result<> read_json(archive::Stream& text) {
    JsonExport json(text);
    json_damage_ = json.read_records([&](const ExportRecord& record, uint64_t line) { splitter_.read(record, line); });
    splitter_.set_next_line(json.line());
    ends_without_newline_ = json.ends_without_newline();
    check_.look_at("JSON");
    return read_lines(json);
  }

  void explain_nothing(SavedLog& log) {
    log.host.clear();  // a program's log can name any host
    const auto problem = check_.problem();
    log.why_no_log = problem.value_or(kHoldsNoLog);
    log.is_empty = check_.is_empty();
    if (os::base_name(log.file).starts_with("slurm-")) log.content = Content::kOtherProgram;
    if (check_.is_only_a_notice()) log.content = Content::kRefusal;
    if (check_.may_hide_logs()) problems_.push_back(log.why_no_log);
  }

  HostSplitter splitter_;
  kernel_log::TextCheck check_;
  std::vector<std::string> problems_;
  Result<> json_damage_;  // it matters only if the JSON turns out to be a log
  bool has_wide_text_ = false;
  bool ends_without_newline_ = false;
};

// Any host of a damaged file or archive may have had lines in what is lost. Its logs are the last of `logs`.
void note_damage(const std::string& name, const Error& error, std::vector<SavedLog>& logs) {
  const auto is_inside = [&](const SavedLog& log) { return log.file == name || log.file.starts_with(name + ":"); };
  if (logs.empty() || !is_inside(logs.back())) logs.push_back({.file = name, .path = name});
  for (auto log = logs.rbegin(); log != logs.rend() && is_inside(*log); ++log) {
    if (log->is_understood() || log == logs.rbegin()) log->problems.push_back(about(name, error.message));
  }
}

// Only such a file can be given to journalctl as it is.
bool is_plain_journal(const std::string& path, int file) {
  std::array<char, kernel_log::kJournalSignature.size()> start{};
  const bool has_its_name = path.ends_with(".journal") || path.ends_with(".journal~");
  return has_its_name && ::pread(file, start.data(), start.size(), 0) > 0 &&
         std::string_view(start.data(), start.size()) == kernel_log::kJournalSignature;
}

Result<> read_members(const std::string& path, const std::string& name, const Rules& rules,
                      std::atomic<uint64_t>& bytes_done, std::vector<SavedLog>& logs) {
  const bool is_stdin = path == "-";
  const os::Fd file(is_stdin ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return fail("{}", os::error_text(errno));
  if (!is_stdin && S_ISCHR(status.st_mode))
    return fail("it is a device; run scan without a path to read this machine's log");

  if (is_plain_journal(path, file.get())) {
    TextReader reader(name, rules);
    reader.note(read_journal_file(path, [&](archive::Stream& entries) { return reader.read_lines(entries); }));
    logs = reader.finish();
    bytes_done += static_cast<uint64_t>(status.st_size);
    return {};
  }
  archive::FdStream stored(file.get());
  CountedStream counted(stored, bytes_done);
  const auto name_of = [&](const std::string& member) { return member.empty() ? name : name + ":" + member; };
  const auto read_member = [&](const std::string& member, archive::Stream& text) {
    TextReader reader(name_of(member), rules);
    auto read = reader.read(text);
    std::ranges::move(reader.finish(), std::back_inserter(logs));
    return read;
  };
  return archive::unpack(counted, read_member, [&](const std::string& member, const Error& error) {
    note_damage(name_of(member), error, logs);
  });
}

}  // namespace

std::vector<SavedLog> read_saved_file(const std::string& path, const Rules& rules, std::atomic<uint64_t>& bytes_done) {
  const std::string name = path == "-" ? "standard input" : path;
  std::vector<SavedLog> logs;
  const auto read = read_members(path, name, rules, bytes_done, logs);
  if (!read) note_damage(name, read.error(), logs);
  if (logs.empty()) logs.push_back({.file = name, .path = name, .why_no_log = "it holds no file"});
  return logs;
}

}  // namespace gpuwitness::scan
