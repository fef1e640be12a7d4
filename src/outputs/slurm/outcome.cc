#include "outputs/slurm/outcome.h"

#include <fmt/core.h>

namespace gpuwitness::slurm {

std::string to_string(const SlurmOutcome& outcome) {
  using enum SlurmOutcome::Step;
  const auto& [node, step, acted, reason, to_remember] = outcome;
  const bool is_change = step == kDrain || step == kResume;
  if (is_change && !acted)
    return fmt::format("would {} {} in Slurm ({}); give --act to allow it", name(step), node, reason);
  switch (step) {
    case kDrain:
      return fmt::format("drained {} in Slurm: {}", node, reason);
    case kResume:
      return fmt::format("resumed {} in Slurm, after: {}", node, reason);
    case kWait:
      return fmt::format("{} stays drained in Slurm until {}: {}", node,
                         reason.find("(hold ") == std::string::npos ? "there is evidence of repair" : "it is released",
                         reason);
    case kLeave:
      return fmt::format("{} is held in Slurm by someone else, and left alone: {}", node, reason);
    case kAskPerson:
      return fmt::format(
          "{0} has no GPU out of service, but waits for you in Slurm ({1}); check it, and run scontrol update "
          "NodeName={0} State=RESUME",
          node, reason);
    case kNothing:
      break;
  }
  return fmt::format("{} needs no change in Slurm", node);
}

}  // namespace gpuwitness::slurm
