// `gpuwitness bundle`: the evidence that a vendor asks for in a repair ticket. A stranger will read it, so no
// configuration, environment or process title goes in.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "apps/tools/node_setup.h"
#include "model/report.h"
#include "platform/archive/tar.h"

namespace gpuwitness::tools {

struct AgentRecords {
  Report report;
  History history;
};

struct Evidence {
  Report report;
  History history;
  Frame frame;  // a new observation
  Machine machine;
  std::vector<archive::Member> attachments;  // the kernel's lines and nvidia-smi's own report
  std::vector<std::string> left_out;         // what could not be had, and why
};

// What was written.
struct Bundle {
  std::string output;
  std::vector<std::string> files;
  std::vector<std::string> left_out;
};

// Gathers the evidence, already redacted. It blocks, but only for a few seconds on each call to the driver, so it
// finishes while the driver hangs. If `ask_agent` gives nothing, it judges this boot's kernel log itself.
Evidence collect_evidence(NodeSetup node, const std::function<std::optional<AgentRecords>()>& ask_agent);

// Removes programs' arguments, the chat channels, and whatever looks like a secret in a kernel line or a note.
void redact(Evidence& evidence);

// The output of `nvidia-smi -q`, sanitized and without its lists of processes.
std::string without_process_lists(std::string_view full_report);

// Writes a .tar.gz that only its owner can read, with `summary` as summary.txt.
Result<Bundle> write_bundle(const std::string& path, const Evidence& evidence, const std::string& summary);

}  // namespace gpuwitness::tools
