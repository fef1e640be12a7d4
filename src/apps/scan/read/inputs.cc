#include "apps/scan/read/inputs.h"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>
#include <future>
#include <numeric>
#include <set>

#include "apps/scan/read/file_reader.h"
#include "platform/os/files.h"

namespace gpuwitness::scan {
namespace {

constexpr int kMaxReaders = 32;

struct InputFile {
  std::string path;
  uint64_t size = 0;
  std::vector<SavedLog> logs;  // filled beforehand for a folder that has no file to read
  std::optional<size_t> operand;
};

class FileFinder {
 public:
  std::vector<InputFile> find(std::vector<std::string> paths) {
    std::ranges::sort(paths);
    paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
    for (const std::string& path : paths) {
      struct stat status{};
      const bool exists = path == "-" ? ::fstat(STDIN_FILENO, &status) == 0 : ::stat(path.c_str(), &status) == 0;
      if (exists && !is_new(status)) continue;
      if (path != "-" && S_ISDIR(status.st_mode)) {
        add_folder(path);
      } else {
        add_file(path, status);
      }
      for (auto file = files_.rbegin(); file != files_.rend() && !file->operand; ++file) file->operand = operands_;
      ++operands_;
    }
    return std::move(files_);
  }

 private:
  // Links can lead to one file twice, or round in a circle.
  bool is_new(const struct stat& status) { return seen_.emplace(status.st_dev, status.st_ino).second; }

  void add_file(const std::string& path, const struct stat& status) {
    files_.push_back({path, S_ISREG(status.st_mode) ? static_cast<uint64_t>(status.st_size) : 0});
  }

  void add_folder(const std::string& folder) {
    const auto names = os::list_folder(folder);
    if (!names || names->empty()) {
      SavedLog log{.file = folder, .path = folder, .why_no_log = "the folder is empty"};
      if (!names) log.problems.push_back(names.error().message);
      files_.push_back({.path = folder, .logs = {std::move(log)}});
      return;
    }
    for (const std::string& name : *names) {
      const std::string path = os::join_path(folder, name);
      struct stat status{};
      const bool exists = ::stat(path.c_str(), &status) == 0;
      if (!exists && errno == EACCES) add_file(path, status);  // reading it will say so
      const bool is_linked_folder = exists && S_ISDIR(status.st_mode) && !os::link_name(path).empty();
      if (!exists || is_linked_folder || !is_new(status)) continue;
      if (S_ISDIR(status.st_mode)) add_folder(path);
      if (S_ISREG(status.st_mode)) add_file(path, status);
    }
  }

  std::vector<InputFile> files_;
  std::set<std::pair<dev_t, ino_t>> seen_;
  size_t operands_ = 0;
};

int usable_cores() {
  cpu_set_t cores;
  return ::sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : kMaxReaders;
}

void read_in_parallel(std::vector<InputFile>& files, const Rules& rules, const ProgressSink& on_progress) {
  // The largest first, so that none is left to be read alone at the end.
  std::vector<InputFile*> queue;
  uint64_t bytes_total = 0;
  for (InputFile& file : files) {
    if (file.logs.empty()) queue.push_back(&file);
    bytes_total += file.size;
  }
  std::ranges::stable_sort(queue, std::greater(), &InputFile::size);

  std::atomic<size_t> next = 0;
  std::atomic<uint64_t> bytes_done = 0;
  const auto read_files = [&] {
    for (size_t i = next++; i < queue.size(); i = next++)
      queue[i]->logs = read_saved_file(queue[i]->path, rules, bytes_done);
  };
  std::vector<std::future<void>> readers(std::min<size_t>(std::min(usable_cores(), kMaxReaders), queue.size()));
  for (auto& reader : readers) reader = std::async(std::launch::async, read_files);
  for (auto& reader : readers) {
    do {
      if (on_progress) on_progress(bytes_done, bytes_total);
    } while (reader.wait_for(100ms) == std::future_status::timeout);
    reader.get();
  }
}

}  // namespace

std::vector<SavedLog> read_inputs(const std::vector<std::string>& paths, const Rules& rules,
                                  const ProgressSink& on_progress) {
  std::vector<InputFile> files = FileFinder().find(paths);
  read_in_parallel(files, rules, on_progress);
  std::vector<SavedLog> logs;
  logs.reserve(std::transform_reduce(files.begin(), files.end(), size_t{0}, std::plus(),
                                     [](const InputFile& file) { return file.logs.size(); }));
  for (InputFile& file : files) {
    for (SavedLog& log : std::exchange(file.logs, {})) {
      log.operand = file.operand.value_or(0);
      logs.push_back(std::move(log));
    }
  }
  return logs;
}

}  // namespace gpuwitness::scan
