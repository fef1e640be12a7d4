#include "platform/archive/text_stream.h"

#include <gtest/gtest.h>

namespace gpuwitness::archive {
namespace {

using namespace std::string_view_literals;

// Gives one byte per read, so that every character is split.
class ByteByByte : public Stream {
 public:
  explicit ByteByByte(std::string_view bytes) : bytes_(bytes) {}

  Result<size_t> read(std::span<char> buffer) override {
    const size_t size = bytes_.copy(buffer.data(), 1);
    bytes_.remove_prefix(size);
    return size;
  }

 private:
  std::string_view bytes_;
};

// The text, followed by "!" if it ends in an error.
std::string decode(std::string_view bytes) {
  ByteByByte source(bytes);
  PeekedStream peeked(source, 12);
  TextStream stream(peeked);
  std::string text;
  while (true) {
    char c = 0;
    const auto size = stream.read({&c, 1});
    if (!size) return text + "!";
    if (*size == 0) return text;
    text += c;
  }
}

TEST(TextStream, TheByteOrderMarkDecides) {
  const struct {
    std::string_view name;
    std::string_view bytes;
    std::string_view want;
  } cases[] = {
      {"nothing", "", ""},
      {"UTF-8 with a mark", "\xef\xbb\xbfxy", "xy"},
      {"stray bytes pass", "x\xff\xc3y", "x\xff\xc3y"},
      {"a run of zero bytes passes", "xy\0\0\0\0\0\0z"sv, "xy\0\0\0\0\0\0z"sv},
      {"little-endian", "\xff\xfex\0\x2d\x4e"sv, "x中"},
      {"big-endian", "\xfe\xff\0x\x4e\x2d"sv, "x中"},
      {"a pair of surrogates", "\xff\xfex\0x\0x\0x\0\x3d\xd8\x25\xdd"sv, "xxxx\U0001f525"},
      {"a lone surrogate spoils one line", "\xff\xfex\0\x00\xdc\n\0y\0"sv, "x\ny!"},
      {"half a character", "\xff\xfex\0y"sv, "x!"},
      {"UTF-16 without a mark", "x\0y\0z\0x\0y\0z\0"sv, "!"},
      {"UTF-32", "\xff\xfe\0\0x\0\0\0"sv, "!"},
  };
  for (const auto& c : cases) EXPECT_EQ(decode(c.bytes), c.want) << c.name;
}

}  // namespace
}  // namespace gpuwitness::archive
