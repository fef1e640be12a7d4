#pragma once

#include <optional>
#include <string>

#include "model/slurm_drain.h"

namespace gpuwitness::slurm {

// What was done about the node in Slurm, or without `acted` what would have been.
struct SlurmOutcome {
  enum class Step : uint8_t { kNothing, kDrain, kResume, kWait, kLeave, kAskPerson };

  std::string node;
  Step step = Step::kNothing;
  bool acted = false;
  std::string reason;
  std::optional<SlurmDrain> to_remember;  // for the agent, if that has changed
};
constexpr auto names_of(SlurmOutcome::Step) {
  return name_list("nothing", "drain", "resume", "wait", "leave", "ask_person");
}

// One sentence, for the log or the terminal.
std::string to_string(const SlurmOutcome& outcome);

}  // namespace gpuwitness::slurm
