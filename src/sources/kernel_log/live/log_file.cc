#include "sources/kernel_log/live/log_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "platform/archive/text_stream.h"
#include "platform/archive/unpack.h"
#include "platform/os/files.h"

namespace gpuwitness::kernel_log {

Result<LogFile> LogFile::open(const std::string& path) {
  auto fd = os::open_for_reading(path, O_NONBLOCK);
  if (!fd) return propagate(fd);
  if (struct stat status{}; ::fstat(fd->get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail("cannot read {}: it is not a file", sanitize(path));
  }
  return LogFile(std::move(*fd));
}

LogFile::Status LogFile::status() const {
  struct stat status{};
  ::fstat(fd_.get(), &status);
  return {status.st_ino, static_cast<uint64_t>(status.st_size),
          status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec, status.st_nlink == 0};
}

Result<> LogFile::read_from(uint64_t offset, const std::function<Result<>(archive::Stream&)>& visit) const {
  archive::FdStream whole(fd_.get(), 0);
  archive::PeekedStream stored(whole, archive::kSignatureSize);
  if (!archive::is_packed(stored.start())) {
    archive::FdStream text(fd_.get(), archive::text_format(stored.start()).mark_bytes + offset);
    return visit(text);
  }
  return archive::unpack(stored, [&](const std::string& member, archive::Stream& text) -> Result<> {
    if (!member.empty()) return fail("it is a tar archive, which only scan reads");
    return archive::skip(text, offset).and_then([&] { return visit(text); });
  });
}

std::optional<std::string> LogFile::tail_at(const LogPosition& position) const {
  const size_t size = std::min<uint64_t>(position.offset, kTailSize);
  if (size == 0) return "";
  std::string tail;
  const auto read = read_from(position.offset - size, [&](archive::Stream& text) -> Result<> {
    tail = archive::PeekedStream(text, size).start();
    return {};
  });
  if (!read || stable_hash(tail) != position.tail_hash) return std::nullopt;
  return tail;
}

bool LogFile::was_emptied(const LogPosition& position) const {
  archive::FdStream whole(fd_.get(), 0);
  return !archive::is_packed(archive::PeekedStream(whole, archive::kSignatureSize).start()) && !tail_at(position);
}

std::optional<LogFile> find_rotated(const std::string& path, const LogPosition& position) {
  const std::string folder = os::parent_of(path);
  const std::string own_name = os::base_name(path);
  std::optional<LogFile> copy;
  for (const std::string& name : os::list_folder(folder).value_or(std::vector<std::string>())) {
    if (name == own_name || !name.starts_with(before(own_name, "."))) continue;
    auto file = LogFile::open(os::join_path(folder, name));
    if (!file || !file->tail_at(position)) continue;
    if (file->status().inode == position.inode) return std::move(*file);
    // Any file matches an empty tail.
    if (position.offset > 0 && (!copy || file->status().modified_ns > copy->status().modified_ns))
      copy = std::move(*file);
  }
  return copy;
}

std::vector<LogFile> rotated_since(const std::string& path, const LogFile& old) {
  const std::string folder = os::parent_of(path);
  // A file that is being compressed exists twice, and a copy of `old` has no newer text. Their first bytes show that.
  const auto start_of = [](const LogFile& file) {
    std::string start;
    std::ignore = file.read_from(0, [&](archive::Stream& text) -> Result<> {
      start = archive::PeekedStream(text, LogFile::kTailSize).start();
      return {};
    });
    return start;
  };
  std::set<std::string> starts = {start_of(old)};
  std::vector<LogFile> files;
  for (const std::string& name : os::list_folder(folder).value_or(std::vector<std::string>())) {
    std::string_view suffix = name;
    if (!consume(suffix, os::base_name(path)) || suffix.size() < 2 || !is_digit(suffix[1])) continue;
    auto file = LogFile::open(os::join_path(folder, name));
    if (!file || file->status().modified_ns <= old.status().modified_ns) continue;
    const bool is_new_text = starts.insert(start_of(*file)).second;
    if (is_new_text) files.push_back(std::move(*file));
  }
  std::ranges::sort(files, {}, [](const LogFile& file) { return file.status().modified_ns; });
  return files;
}

}  // namespace gpuwitness::kernel_log
