// The node program: it watches the kernel log, the GPUs and the host, and serves what it concludes.
#pragma once

#include <string>

#include "alerting/outbox.h"
#include "apps/agent/kubernetes_options.h"
#include "apps/agent/replayer.h"
#include "health/engine.h"
#include "outputs/common/view.h"
#include "outputs/slurm/drain.h"
#include "platform/net/sockets.h"
#include "platform/net/tls_identity.h"
#include "sources/cloud/poller.h"
#include "sources/gpu/options.h"

namespace gpuwitness::agent {

struct Options {
  net::Address listen;
  std::string state_dir;
  std::string kernel_log;
  gpu::Options hardware;
  health::Settings health;
  alerting::Options notify;
  KubernetesOptions kube;
  std::optional<slurm::Options> slurm;
  std::optional<cloud::PollOptions> notices;
  outputs::Compat compat;
  std::optional<outputs::FormerName> former_name;  // run() finds it
  std::string token;                               // empty: nothing can be changed over TCP
  std::optional<net::TlsIdentity> tls;             // otherwise a self-signed one
  FrameSource replay;                              // in place of the hardware, and of the kernel log if that is "none"
  std::optional<Duration> replay_again_after;      // with all that it has judged forgotten
  std::optional<Duration> run_for;
  // Sees every report on the health thread, in place of the messages on standard error.
  std::function<void(const Report&, const health::Changes&)> watcher;
};

// Runs the agent on this thread until SIGINT or SIGTERM. It fails only at the start.
Result<> run(Options options);

}  // namespace gpuwitness::agent
