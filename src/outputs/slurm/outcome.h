#pragma once

#include <string>

#include "base/enum_names.h"

namespace gpuwitness::slurm {

// What was done about the node in Slurm, or without `acted` what would have been.
struct SlurmOutcome {
  enum class Step : uint8_t { kNothing, kDrain, kResume, kWait, kLeave };

  std::string node;
  Step step = Step::kNothing;
  bool acted = false;
  std::string reason;
};
constexpr auto names_of(SlurmOutcome::Step) { return name_list("nothing", "drain", "resume", "wait", "leave"); }

// One sentence, for the log or the terminal.
std::string to_string(const SlurmOutcome& outcome);

}  // namespace gpuwitness::slurm
