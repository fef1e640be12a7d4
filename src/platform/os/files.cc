#include "platform/os/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <memory>

#include "base/text.h"

namespace gpuwitness::os {

std::string error_text(int error_number) {
  std::array<char, 128> buffer{};
  return strerror_r(error_number, buffer.data(), buffer.size());
}

tl::unexpected<Error> system_failure(std::string_view verb, std::string_view path) {
  const int error = errno;
  return fail("cannot {} {}: {}", verb, sanitize(path), error_text(error));
}

std::string join_path(std::string_view folder, std::string_view name) {
  return fmt::format("{}{}{}", folder, folder.ends_with('/') ? "" : "/", name);
}

std::string parent_of(std::string_view path) {
  const size_t slash = path.rfind('/');
  return slash == std::string_view::npos ? "." : std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string base_name(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

bool exists(const std::string& path) { return ::access(path.c_str(), F_OK) == 0; }

bool has_entry(const std::string& path) {
  struct stat status{};
  return ::lstat(path.c_str(), &status) == 0;
}

bool exists_under(const std::string& root, const std::string& path) {
  const Fd folder(::open(root.c_str(), O_PATH | O_CLOEXEC));
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
  const Fd file(static_cast<int>(::syscall(SYS_openat2, folder.get(), path.c_str(), &how, sizeof how)));
  return file || (errno != ENOENT && has_entry(root + "/" + path));
}

std::string file_identity(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return "";
  return fmt::format("{}/{}.{}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool is_folder(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

Result<Fd> open_for_reading(const std::string& path, int more_flags) {
  Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | more_flags));
  if (!fd) return system_failure("read", path);
  return fd;
}

Result<std::string> read_start(const std::string& path, size_t limit) {
  const auto fd = open_for_reading(path);
  if (!fd) return propagate(fd);
  std::string content;
  std::array<char, 4096> buffer;
  while (content.size() < limit) {
    const ssize_t size = ::read(fd->get(), buffer.data(), std::min(buffer.size(), limit - content.size()));
    if (size < 0) return system_failure("read", path);
    if (size == 0) break;
    content.append(buffer.data(), static_cast<size_t>(size));
  }
  return content;
}

Result<std::string> read_file(const std::string& path, size_t limit) {
  auto bytes = read_start(path, limit + 1);
  if (bytes && bytes->size() > limit)
    return fail("cannot read {}: it is larger than {} KiB", sanitize(path), limit >> 10);
  return bytes;
}

Result<std::string> read_secret(const std::string& path, size_t limit) {
  const auto bytes = read_file(path, limit);
  if (!bytes) return propagate(bytes);
  // Bytes that an editor adds invisibly would make a secret that never matches, with no hint of why.
  if (contains(*bytes, {"\0", 1}))
    return fail("cannot read {}: it has zero bytes, as UTF-16 does; save it as ASCII or UTF-8", sanitize(path));
  if (bytes->starts_with(kByteOrderMark))
    return fail("cannot read {}: it starts with a byte order mark; save it without one", sanitize(path));
  return std::string(trim(*bytes));
}

std::optional<std::string> read_value(const std::string& path) {
  const auto content = read_start(path, 65536);
  if (!content || trim(*content).empty()) return std::nullopt;
  return std::string(trim(*content));
}

std::string link_target(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlink(path.c_str(), target.data(), target.size());
  return size <= 0 ? "" : std::string(target.data(), static_cast<size_t>(size));
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> real;
  return ::realpath(path.c_str(), real.data()) == nullptr ? "" : real.data();
}

std::string link_name(const std::string& path) { return base_name(link_target(path)); }

Result<std::vector<std::string>> list_folder_unsorted(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir(path.c_str()), ::closedir);
  if (!folder) return system_failure("read", path);
  std::vector<std::string> names;
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  return names;
}

Result<std::vector<std::string>> list_folder(const std::string& path) {
  auto names = list_folder_unsorted(path);
  if (names) std::ranges::sort(*names);
  return names;
}

Result<> make_folders(const std::string& path, mode_t mode) {
  if (is_folder(path)) return {};
  if (const std::string parent = parent_of(path); parent != path && !exists(parent)) {
    if (auto made = make_folders(parent, 0755); !made) return made;
  }
  if (::mkdir(path.c_str(), mode) != 0 && (errno != EEXIST || !is_folder(path))) {
    return system_failure("create the folder", path);
  }
  return {};
}

Result<> replace_file(const std::string& path, std::string_view content, mode_t mode) {
  // A device or a link is written through, not replaced.
  struct stat status{};
  const bool in_place = ::lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  const std::string draft = in_place ? path : fmt::format("{}.{}.new", path, ::getpid());
  const Fd file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode));
  bool written = file && write_all(file.get(), content);
  if (written && !in_place) written = ::fsync(file.get()) == 0 && ::rename(draft.c_str(), path.c_str()) == 0;
  if (written) return {};
  auto failure = system_failure("write", path);
  if (!in_place) ::unlink(draft.c_str());
  return failure;
}

bool write_all(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t size = ::write(fd, data.data(), data.size());
    if (size < 0 && errno == EINTR) continue;
    if (size < 0) return false;
    data.remove_prefix(static_cast<size_t>(size));
  }
  return true;
}

std::optional<std::string> environment(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  return ::gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

std::string boot_id(const std::string& host_root) {
  return sanitize(read_value(join_path(host_root, "proc/sys/kernel/random/boot_id")).value_or(""), 64);
}

std::optional<std::string> find_program(std::string_view name) {
  const std::string path = environment("PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  for (const std::string_view folder : split(path, ":")) {
    std::string candidate = join_path(folder, name);
    if (!folder.empty() && ::access(candidate.c_str(), X_OK) == 0 && !is_folder(candidate)) return candidate;
  }
  return std::nullopt;
}

}  // namespace gpuwitness::os
