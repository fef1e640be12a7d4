#include "platform/os/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "platform/os/files.h"

namespace gpuwitness::os {
namespace {

bool make_pipe(Fd& ours, Fd& theirs) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  ours = Fd(ends[0]);
  theirs = Fd(ends[1]);
  return ::fcntl(ours.get(), F_SETFL, O_NONBLOCK) == 0;
}

}  // namespace

Result<Child> Child::start(const std::vector<std::string>& argv, Streams streams) {
  const bool piped = streams == Streams::kPiped;
  Child child;
  Fd their_out;
  Fd their_err;
  if (piped && (!make_pipe(child.out, their_out) || !make_pipe(child.err, their_err)))
    return system_failure("run", argv[0]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (streams == Streams::kInheritedOutputToStderr)
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  if (piped) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, their_out.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, their_err.get(), STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
  }

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, static_cast<short>((piped ? POSIX_SPAWN_SETPGROUP : 0) |
                                                           POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF));

  std::vector<char*> arguments;
  arguments.reserve(argv.size() + 1);
  for (const std::string& argument : argv) arguments.push_back(const_cast<char*>(argument.c_str()));
  arguments.push_back(nullptr);
  pid_t pid = -1;
  const int error = ::posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    errno = error;
    return system_failure("run", argv[0]);
  }
  child.pid_ = pid;
  child.ended = Fd(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  return child;
}

Child::Child(Child&& other) noexcept
    : out(std::move(other.out)),
      err(std::move(other.err)),
      ended(std::move(other.ended)),
      pid_(std::exchange(other.pid_, -1)),
      status_(other.status_) {}

std::optional<int> Child::status() {
  if (pid_ < 0) return status_;
  int raw = 0;
  if (::waitpid(pid_, &raw, WNOHANG) == 0) return std::nullopt;
  pid_ = -1;
  status_ = WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw);
  return status_;
}

void Child::kill() {
  if (pid_ > 0) ::kill(-pid_, SIGKILL);  // until it is reaped, the id cannot be anyone else's
  out.reset();
  err.reset();
  status();
}

void Child::signal(int number) const {
  if (pid_ > 0) ::kill(pid_, number);
}

void Child::signal_group(int number) const {
  if (pid_ > 0) ::kill(-pid_, number);
}

void drain(Fd& pipe, std::string& text, size_t limit) {
  std::array<char, 16384> buffer;
  while (pipe && text.size() <= limit) {
    const ssize_t size = ::read(pipe.get(), buffer.data(), buffer.size());
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) return pipe.reset();
    text.append(buffer.data(), static_cast<size_t>(size));
  }
}

}  // namespace gpuwitness::os
