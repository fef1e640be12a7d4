#include "platform/os/state_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdio>

#include "base/text.h"
#include "platform/os/clock.h"
#include "platform/os/files.h"
#include "platform/os/retry_window.h"

namespace gpuwitness::os {

Result<Fd> lock_state_folder(const std::string& folder, std::string_view who) {
  if (const auto made = make_folders(folder, 0700); !made) {
    return fail("{}\n  Choose a folder that this user can write with --state-dir.", made.error().message);
  }
  const std::string path = join_path(folder, "lock");
  Fd lock(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  // A full or read-only disk must not keep it from starting.
  if (!lock && (errno == EROFS || errno == ENOSPC || errno == EDQUOT))
    lock = Fd(::open((exists(path) ? path : folder).c_str(), O_RDONLY | O_CLOEXEC));
  if (!lock) {
    return fail("{}\n  Choose a folder that this user can write with --state-dir.",
                system_failure("write", path).value().message);
  }
  const RetryWindow retry_window;
  do {
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
    if (errno != EWOULDBLOCK) return system_failure("lock", path);
  } while (retry_window.wait());
  return fail(
      "another {} is already running with the state folder {}\n  Stop it, or give this one its own --state-dir.", who,
      sanitize(folder));
}

Result<std::string> set_aside(const std::string& path, std::string_view why) {
  std::string stamp = format_time(now().wall);
  std::erase_if(stamp, [](char c) { return c == ':' || c == '-'; });
  const std::string kept = fmt::format("{}.{}-{}", path, why, stamp);
  for (const std::string suffix : {"-wal", "-shm", ""}) {
    if (std::rename((path + suffix).c_str(), (kept + suffix).c_str()) != 0 && errno != ENOENT) {
      return system_failure("rename", path);
    }
  }
  return fmt::format("It is kept as {}, and a new one starts", sanitize(kept));
}

}  // namespace gpuwitness::os
