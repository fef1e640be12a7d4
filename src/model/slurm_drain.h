// Whose drain it is that keeps this node out of Slurm. The ledger remembers it, since Slurm can replace the reason.
#pragma once

#include <string>

#include "base/enum_names.h"

namespace gpuwitness {

struct SlurmDrain {
  enum class Owner : uint8_t {
    kNobody,
    kUs,
    kOther,    // someone or something else had drained it when a GPU was out of service
    kUnclear,  // it is repaired, and nothing proves that we may resume it, so it waits for a person
  };

  Owner owner = Owner::kNobody;
  std::string reason;  // ours; for kUnclear, if we have none, the one that Slurm shows

  bool operator==(const SlurmDrain&) const = default;
};
constexpr auto names_of(SlurmDrain::Owner) { return name_list("nobody", "us", "other", "unclear"); }

}  // namespace gpuwitness
