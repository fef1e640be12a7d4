#pragma once

#include <string>

#include "platform/os/fd.h"

namespace gpuwitness::os {

// An open folder of sysfs or procfs, for reading many small files cheaply: the kernel looks up the folder's path once,
// and each file takes one read(). If the folder cannot be opened, every file in it reads as empty.
//
// Each `name` is relative, and may go through subfolders. Calls block as long as the file does. Thread-safe.
class Folder {
 public:
  explicit Folder(const std::string& path);

  // When false straight after construction, errno says why.
  bool is_open() const { return static_cast<bool>(fd_); }

  // The first bytes of a file, up to `limit` and at most a page. Empty if it cannot be read; errno then says why.
  std::string read_start(const std::string& name, size_t limit) const;
  // The same for a whole page, without the white space around it.
  std::string read_value(const std::string& name) const;
  // The last part of a symbolic link's target; empty if there is none.
  std::string link_name(const std::string& name) const;

 private:
  Fd fd_;
};

}  // namespace gpuwitness::os
