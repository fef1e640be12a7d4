// That a GPU answers is weak evidence of a repair. This keeps track of which repaired GPUs have yet to work, and takes
// in the results of `gpuwitness verify`.
#pragma once

#include "health/context.h"

namespace gpuwitness::health {

// Call it for each incident that closes. `gpus` are those that it affected.
void note_untested(Context& context, const OpenIncident& closed, const std::vector<Pci>& gpus);
// Call it after each observation.
void note_work(Context& context);

Result<CommandReply> apply_load_test(Context& context, const LoadTest& test);

}  // namespace gpuwitness::health
