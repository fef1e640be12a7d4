// libFuzzer's entry. $FUZZ_TARGET names the target.
#include <algorithm>
#include <cstdint>

#include "fuzz/targets.h"
#include "platform/os/files.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace gpuwitness;
  static const auto kTarget =
      std::ranges::find(fuzz::targets(), os::environment("FUZZ_TARGET").value_or(""), &fuzz::Target::name);
  if (kTarget == fuzz::targets().end()) throw std::invalid_argument("set FUZZ_TARGET to a folder of tests/fuzz/corpus");
  kTarget->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
