// The fuzzer's seeds, and every input with which it has found a fault.
#include <gtest/gtest.h>

#include "fuzz/targets.h"
#include "platform/os/files.h"

namespace gpuwitness {
namespace {

TEST(Corpus, BreaksNoParser) {
  for (const fuzz::Target& target : fuzz::targets()) {
    const std::string folder = os::join_path("tests/fuzz/corpus", target.name);
    const auto names = os::list_folder(folder);
    ASSERT_TRUE(names) << names.error().message << "; run this from the repository's root";
    for (const std::string& file : *names)
      EXPECT_NO_THROW(target.run(os::read_start(os::join_path(folder, file), 1 << 20).value()))
          << folder << "/" << file;
  }
}

}  // namespace
}  // namespace gpuwitness
