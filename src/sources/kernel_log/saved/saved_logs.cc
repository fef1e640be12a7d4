#include "sources/kernel_log/saved/saved_logs.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.h"
#include "platform/archive/unpack.h"
#include "platform/os/files.h"
#include "sources/kernel_log/parser/line_reader.h"
#include "sources/kernel_log/parser/partial_line.h"
#include "sources/kernel_log/parser/text_check.h"

namespace gpuwitness::kernel_log {
namespace {

struct File {
  std::string path;
  uint64_t size = 0;
  time_t modified = 0;
};

// What one path on the command line stands for.
struct Input {
  std::string path;
  bool is_folder = false;
  std::vector<File> files;
};

class SavedLogReader {
 public:
  explicit SavedLogReader(const SavedLogSinks& sinks) : sinks_(sinks) {}

  SavedLogs read(const std::vector<std::string>& paths) {
    std::vector<Input> inputs;
    inputs.reserve(paths.size());
    for (const std::string& path : paths) inputs.push_back(expand(path));
    for (const Input& input : inputs) {
      const auto counts_before = std::pair(logs_read_, result_.problems.size());
      for (const File& file : input.files) read_file(file, input.is_folder);
      if (counts_before == std::pair(logs_read_, result_.problems.size())) report(input.path, "it holds no log");
    }
    return std::move(result_);
  }

 private:
  void report(std::string_view file, std::string_view problem) {
    result_.problems.push_back(fmt::format("{}: {}", sanitize(file), problem));
  }

  Input expand(const std::string& path) {
    Input input{.path = path, .is_folder = path != "-" && os::is_folder(path)};
    struct stat status{};
    if (input.is_folder) {
      add_folder(path, input.files);
      // Oldest first. If the times are equal, "kern.log.2" comes before "kern.log.1".
      std::ranges::sort(input.files, [](const File& a, const File& b) {
        return std::tie(a.modified, b.path) < std::tie(b.modified, a.path);
      });
    } else {
      const bool known = path == "-" ? ::fstat(STDIN_FILENO, &status) == 0 : ::stat(path.c_str(), &status) == 0;
      input.files.push_back({path, known && S_ISREG(status.st_mode) ? static_cast<uint64_t>(status.st_size) : 0});
    }
    for (const File& file : input.files) bytes_total_ += file.size;
    return input;
  }

  void add_folder(const std::string& folder, std::vector<File>& files) {
    const auto names = os::list_folder(folder);
    if (!names) return result_.problems.push_back(names.error().message);
    for (const std::string& name : *names) {
      const std::string path = os::join_path(folder, name);
      struct stat status{};
      // Links can lead to one file twice, or round in a circle.
      if (::stat(path.c_str(), &status) != 0 || !seen_.emplace(status.st_dev, status.st_ino).second) continue;
      if (S_ISDIR(status.st_mode) && os::link_name(path).empty()) add_folder(path, files);
      if (S_ISREG(status.st_mode)) files.push_back({path, static_cast<uint64_t>(status.st_size), status.st_mtime});
    }
  }

  void read_file(const File& file, bool in_folder) {
    const bool is_stdin = file.path == "-";
    const std::string name = is_stdin ? "standard input" : file.path;
    const auto fd = is_stdin ? os::Fd(::dup(STDIN_FILENO)) : os::open_for_reading(file.path);
    if (!fd) return result_.problems.push_back(fd.error().message);
    if (struct stat status{}; !is_stdin && ::fstat(fd->get(), &status) == 0 && S_ISCHR(status.st_mode)) {
      return report(name, "it is a device; run scan without a path to read this machine's log");
    }
    archive::FdStream stored(fd->get());
    const auto read = archive::unpack(stored, [&](const std::string& member, archive::Stream& text) {
      return read_text(text, member.empty() ? name : name + ":" + member, in_folder || !member.empty(), stored);
    });
    if (!read) report(name, read.error().message);
    bytes_done_ += stored.bytes_read();
  }

  // Reads one file or archive member. `may_skip` is set for the members of a folder or archive, which need not all
  // be logs. An error ends the reading of the whole archive.
  Result<> read_text(archive::Stream& text, const std::string& name, bool may_skip, const archive::FdStream& stored) {
    Parser parser(Parser::Mode::kSaved);
    TextCheck check;
    bool found_event = false;
    const EventSink sink = [&](KernelEvent& event, const Place& place) {
      found_event = true;
      sinks_.event(event, place, name);
    };
    bool ends_without_newline = false;
    const auto parse_block = [&](std::string_view block) {
      check.look_at(block);
      if (check.is_known_binary()) return false;
      parser.parse(block, sink);
      ends_without_newline = !block.ends_with('\n');
      if (sinks_.progress) sinks_.progress(bytes_done_ + stored.bytes_read(), bytes_total_);
      return true;
    };
    lines_.clear();
    const auto read = lines_.read(text, parse_block);
    const bool cut_short = classify_partial_line(lines_.rest()) == PartialLine::kCodeIncomplete;
    if (cut_short && !check.is_known_binary()) report(name, "it is cut off in the middle of an Xid line");
    if (!lines_.rest().empty() && !cut_short) parse_block(lines_.rest());
    if (parser.case_changed()) report(name, "it has a fault in capitals or in lower case; scan the original log");

    const auto problem = check.problem();
    if (!problem || found_event) {
      ++logs_read_;
      result_.lines += parser.newlines() + (ends_without_newline ? 1 : 0);
    }
    if (!read) return handle_read_error(name, read.error());
    if (!problem) return {};
    if (may_skip && !check.may_hide_logs()) {
      result_.skipped.push_back(fmt::format("{}: {}", sanitize(name), *problem));
    } else if (!cut_short) {
      report(name, *problem);
    }
    return {};
  }

  // Text that cannot be decoded may hold faults, so it is never skipped. The archive's other members are still read.
  Result<> handle_read_error(const std::string& name, const Error& error) {
    if (error.code != ErrorCode::kUndecodable) return tl::unexpected(error);
    report(name, error.message);
    return {};
  }

  const SavedLogSinks& sinks_;
  SavedLogs result_;
  LineReader lines_;
  std::set<std::pair<dev_t, ino_t>> seen_;
  size_t logs_read_ = 0;
  uint64_t bytes_done_ = 0;
  uint64_t bytes_total_ = 0;
};

}  // namespace

SavedLogs read_saved_logs(const std::vector<std::string>& paths, const SavedLogSinks& sinks) {
  return SavedLogReader(sinks).read(paths);
}

}  // namespace gpuwitness::kernel_log
