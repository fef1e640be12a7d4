#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwitness::kernel_log {

// Finds any of many literals at several gigabytes a second, so that regular expressions see few lines.
//
// It looks at four bytes in every seven. A needle of ten bytes or more always covers one such probe, so a
// table of the four-byte pieces of each needle's start says where a needle may be. Common words have such pieces too,
// so a second table, of seven bytes around the probe, says where a comparison is worthwhile.
//
// It does not change after construction, so any thread may search.
class Prefilter {
 public:
  static constexpr size_t kMinNeedleLength = 10;

  struct Needle {
    std::string_view text;  // '#' stands for any digit; must outlive the prefilter
    size_t tag;
  };

  explicit Prefilter(std::vector<Needle> needles);

  // The offset of a needle at or after `from`, or npos. It is the first, apart from needles that overlap it.
  size_t find(std::string_view text, size_t from) const;
  // The tags of all needles in `text`, in rising order and each once.
  std::vector<size_t> tags_in(std::string_view text) const;

 private:
  static constexpr size_t kStep = kMinNeedleLength - 3;
  static constexpr int kTableBits = 15;
  static constexpr int kContextBits = 16;

  // Four bytes of a needle, from `offset` on.
  struct Piece {
    uint32_t bytes;
    uint16_t needle;
    uint16_t offset;
  };

  void add_piece(std::array<char, 4> bytes, Piece piece);
  void add_context(std::string bytes);
  // Whether the seven bytes from the probe on, or up to its end, may be a needle's. It reads a byte beyond them.
  bool has_known_context(const char* probe) const;
  // Calls `found(offset, needle)` until it returns true.
  template <class Found>
  void search(std::string_view text, Found found) const;
  // Does so for the needles that have a piece in `bucket`, which the probe at `at` has hit. Returns whether to stop.
  template <class Found>
  bool compare_bucket(std::string_view text, size_t at, uint8_t bucket, Found& found) const;

  std::vector<Needle> needles_;
  std::vector<uint8_t> bucket_of_hash_;  // 0: no piece has this hash
  std::array<std::vector<Piece>, 256> buckets_;
  std::bitset<1 << kContextBits> contexts_;  // by hash
};

}  // namespace gpuwitness::kernel_log
