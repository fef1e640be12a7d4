#pragma once

#include <string>

#include "agent/replayer.h"
#include "api/view.h"
#include "hardware/options.h"
#include "health/judge.h"
#include "kube/options.h"
#include "notice/poller.h"
#include "notify/outbox.h"
#include "os/sockets.h"
#include "os/tls_identity.h"
#include "slurm/drain.h"

namespace gpuwitness::agent {

struct Options {
  os::Address listen;
  std::string state_dir;
  std::string kernel_log;
  hardware::Options hardware;
  health::Settings health;
  notify::Options notify;
  kube::Options kube;
  std::optional<slurm::Options> slurm;
  std::optional<notice::PollOptions> notices;
  api::Compat compat;
  std::string token;                   // empty: nothing can be changed over TCP
  std::optional<os::TlsIdentity> tls;  // otherwise a self-signed one
  FrameSource replay;                  // in place of the hardware, and of the kernel log if that is "none"
  std::optional<Duration> run_for;
  // Sees every report on the health thread, in place of the messages on standard error.
  std::function<void(const Report&, const health::Changes&)> watcher;
};

// Runs the node program on this thread until SIGINT or SIGTERM. It fails only at the start.
Result<> run(Options options);

}  // namespace gpuwitness::agent
