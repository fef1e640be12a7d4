// Keeps a node's state in Slurm in step with the report. A node that someone else has drained, or that is down for
// another reason, is left alone. But a failed GPU makes Slurm set reasons of its own, which do not end our claim.
#pragma once

#include <functional>

#include "model/report.h"
#include "outputs/slurm/outcome.h"
#include "platform/os/subprocess.h"

namespace gpuwitness::slurm {

struct Options {
  std::string scontrol = "scontrol";
  std::string node;
  bool act = false;
};

// The name goes into scontrol's arguments, where ALL or a range would mean many nodes.
Result<> check_node_name(const std::string& node);

struct ShownNode {
  std::string state;  // a base state and its flags, as in MIXED+DRAIN
  std::string reason;
  std::optional<Time> reason_set_at;
};
// Reads the output of scontrol show node.
ShownNode read_shown_node(std::string_view text);

// The reason to drain with; empty if every GPU is in service.
std::string drain_reason(const Report& report);

// Whether the incident with this id has closed.
using HasClosed = std::function<bool(const std::string& id)>;

// Runs scontrol. A readable `cancel_fd` ends a call early. Not thread-safe.
class Drain {
 public:
  explicit Drain(Options options, int cancel_fd = -1) : options_(std::move(options)), subprocess_(cancel_fd) {}

  // Asks Slurm, and drains or resumes the node if that is due. It blocks for up to 40 seconds.
  Result<SlurmOutcome> reconcile(const Report& report, const HasClosed& has_closed);

 private:
  Result<std::string> scontrol(const std::vector<std::string>& words);
  Result<SlurmOutcome> update(SlurmOutcome::Step step, const std::string& reason);

  Options options_;
  os::Subprocess subprocess_;
};

}  // namespace gpuwitness::slurm
