#include "platform/os/folder.h"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <climits>

#include "base/text.h"
#include "platform/os/files.h"

namespace gpuwitness::os {
namespace {

constexpr size_t kPageBytes = 4096;
// O_PATH needs no permission to list the folder.
constexpr int kFolderFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;

}  // namespace

Folder::Folder(const std::string& path) : fd_(::open(path.c_str(), kFolderFlags)) {}

std::string Folder::read_start(const std::string& name, size_t limit) const {
  const Fd file(::openat(fd_.get(), name.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return "";
  std::array<char, kPageBytes> buffer;
  const ssize_t size = ::read(file.get(), buffer.data(), std::min(limit, buffer.size()));
  return size <= 0 ? "" : std::string(buffer.data(), static_cast<size_t>(size));
}

std::string Folder::read_value(const std::string& name) const {
  return std::string(trim(read_start(name, kPageBytes)));
}

std::string Folder::link_name(const std::string& name) const {
  std::array<char, PATH_MAX> target;
  const ssize_t size = ::readlinkat(fd_.get(), name.c_str(), target.data(), target.size());
  return size <= 0 ? "" : base_name({target.data(), static_cast<size_t>(size)});
}

}  // namespace gpuwitness::os
