#include "sources/kernel_log/parser/prefilter.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/text.h"

namespace gpuwitness::kernel_log {
namespace {

uint32_t load(const char* bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <int kBits>
uint32_t hash(uint32_t bytes) {
  return bytes * 2654435761U >> (32 - kBits);
}

// Of seven bytes. It reads eight.
template <int kBits>
size_t hash_of_context(const char* bytes) {
  static_assert(std::endian::native == std::endian::little);
  uint64_t value = 0;
  std::memcpy(&value, bytes, sizeof value);
  return (value << 8) * 0x9e3779b97f4a7c15 >> (64 - kBits);
}

bool starts_with_needle(std::string_view text, std::string_view needle) {
  return std::ranges::equal(needle, text.substr(0, needle.size()),
                            [](char want, char c) { return want == '#' ? is_digit(c) : want == c; });
}

}  // namespace

Prefilter::Prefilter(std::vector<Needle> needles) : needles_(std::move(needles)), bucket_of_hash_(1 << kTableBits) {
  for (size_t i = 0; i < needles_.size(); ++i) {
    for (uint16_t offset = 0; offset < kStep; ++offset) {
      std::array<char, 4> bytes{};
      needles_[i].text.copy(bytes.data(), bytes.size(), offset);
      add_piece(bytes, {0, static_cast<uint16_t>(i), offset});
      if (offset + kStep <= kMinNeedleLength) add_context(std::string(needles_[i].text.substr(offset, kStep)));
    }
  }
}

void Prefilter::add_piece(std::array<char, 4> bytes, Piece piece) {
  if (auto* wildcard = std::ranges::find(bytes, '#'); wildcard != bytes.end()) {
    for (*wildcard = '0'; *wildcard <= '9'; ++*wildcard) add_piece(bytes, piece);
    return;
  }
  piece.bytes = load(bytes.data());
  const uint32_t slot = hash<kTableBits>(piece.bytes);
  bucket_of_hash_[slot] = static_cast<uint8_t>(slot % 255 + 1);
  buckets_[bucket_of_hash_[slot]].push_back(piece);
}

void Prefilter::add_context(std::string bytes) {
  if (const size_t wildcard = bytes.find('#'); wildcard != std::string::npos) {
    for (bytes[wildcard] = '0'; bytes[wildcard] <= '9'; ++bytes[wildcard]) add_context(bytes);
    return;
  }
  contexts_[hash_of_context<kContextBits>(bytes.c_str())] = true;
}

inline bool Prefilter::has_known_context(const char* probe) const {
  return contexts_[hash_of_context<kContextBits>(probe)] || contexts_[hash_of_context<kContextBits>(probe - 3)];
}

template <class Found>
bool Prefilter::compare_bucket(std::string_view text, size_t at, uint8_t bucket, Found& found) const {
  for (const Piece& piece : buckets_[bucket]) {
    if (piece.bytes != load(text.data() + at) || piece.offset > at) continue;
    const Needle& needle = needles_[piece.needle];
    const size_t start = at - piece.offset;
    if (starts_with_needle(text.substr(start), needle.text) && found(start, needle)) return true;
  }
  return false;
}

template <class Found>
void Prefilter::search(std::string_view text, Found found) const {
  const uint8_t* table = bucket_of_hash_.data();
  const char* data = text.data();
  const auto bucket_at = [&](size_t at) { return table[hash<kTableBits>(load(data + at))]; };
  const auto compare_at = [&](size_t at) { return compare_bucket(text, at, bucket_at(at), found); };

  // Probes are gathered without a branch, as a mispredicted one costs more than ten probes.
  constexpr size_t kProbes = 64;
  size_t at = 0;
  if (text.size() > (kProbes + 1) * kStep) {
    if (compare_at(0)) return;  // it has no bytes before it
    at = kStep;
  }
  for (; at > 0 && at + kProbes * kStep < text.size(); at += kProbes * kStep) {
    uint64_t hits = 0;
#pragma GCC unroll 64
    for (size_t i = 1; i <= kProbes; ++i) hits = hits + hits + (bucket_at(at + (kProbes - i) * kStep) != 0 ? 1 : 0);
    for (; hits != 0; hits &= hits - 1) {
      const size_t probe = at + static_cast<size_t>(std::countr_zero(hits)) * kStep;
      if (has_known_context(data + probe) && compare_at(probe)) return;
    }
  }
  for (; at + sizeof(uint32_t) <= text.size(); at += kStep) {
    if (bucket_at(at) != 0 && compare_at(at)) return;
  }
}

size_t Prefilter::find(std::string_view text, size_t from) const {
  size_t result = std::string_view::npos;
  search(text.substr(from), [&](size_t offset, const Needle&) {
    result = from + offset;
    return true;
  });
  return result;
}

std::vector<size_t> Prefilter::tags_in(std::string_view text) const {
  std::vector<size_t> tags;
  search(text, [&](size_t, const Needle& needle) {
    const auto place = std::ranges::lower_bound(tags, needle.tag);
    if (place == tags.end() || *place != needle.tag) tags.insert(place, needle.tag);
    return false;
  });
  return tags;
}

}  // namespace gpuwitness::kernel_log
