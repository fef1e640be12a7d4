#include "base/text.h"

#include <fmt/core.h>
#include <utf8.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <cmath>
#include <cstring>
#include <numeric>

namespace gpuwitness {
namespace {

// The length of the multi-byte character that starts `text`, or 0 if it is invalid or unsafe to show.
size_t safe_character_length(std::string_view text) {
  const auto length = static_cast<size_t>(std::countl_one(static_cast<unsigned char>(text[0])));
  const std::string_view character = text.substr(0, length);
  if (length < 2 || !utf8::is_valid(character.begin(), character.end())) return 0;
  const uint32_t code = utf8::unchecked::peek_next(character.begin());
  const bool is_control = code < 0xa0;
  const bool changes_layout = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return is_control || changes_layout ? 0 : length;
}

bool is_plain_ascii(char c) { return c >= ' ' && c <= '~'; }

// Checks eight bytes at a time, because every line of a storm comes through here.
bool is_all_plain_ascii(std::string_view text) {
  constexpr uint64_t kEachByte = 0x0101010101010101;
  uint64_t outside = 0;
  for (; text.size() >= sizeof outside; text.remove_prefix(sizeof outside)) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, text.data(), sizeof bytes);
    // One of the three terms has a byte's top bit set if that byte is above '~' or below ' '.
    outside |= bytes | (bytes + kEachByte) | (bytes - ' ' * kEachByte);
  }
  return (outside & 0x80 * kEachByte) == 0 && std::ranges::all_of(text, is_plain_ascii);
}

}  // namespace

std::string sanitize(std::string_view text, size_t limit) {
  if (text.size() <= limit && is_all_plain_ascii(text)) return std::string(text);
  std::string out;
  while (!text.empty()) {
    if (out.size() >= limit) return out + "...";
    const size_t size = is_plain_ascii(text[0]) ? 1 : safe_character_length(text);
    if (size > 0) {
      out += text.substr(0, size);
    } else if (text[0] == '\t') {
      out += ' ';
    } else {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return out;
}

std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == '\0'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower(std::string_view text) {
  std::string out(text);
  for (char& c : out) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return out;
}

std::string capitalised(std::string_view text) {
  std::string out(text);
  if (!out.empty() && out[0] >= 'a' && out[0] <= 'z') out[0] = static_cast<char>(out[0] - 'a' + 'A');
  return out;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.push_back(text.substr(0, at));
    text.remove_prefix(at + separator.size());
  }
  parts.push_back(text);
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) out += separator;
    out += parts[i];
  }
  return out;
}

std::string replace_all(std::string_view text, std::string_view part, std::string_view replacement) {
  const auto between = split(text, part);
  return join({between.begin(), between.end()}, replacement);
}

bool has_only_alnum_and(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(
      text, [&](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains(punctuation, {&c, 1}); });
}

std::string counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::optional<double> consume_decimal(std::string_view& text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, std::chars_format::fixed);
  if (error != std::errc{} || !std::isfinite(value)) return std::nullopt;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return value;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  std::iota(edits[0].begin(), edits[0].end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    edits[i][0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      edits[i][j] = std::min({replace, edits[i - 1][j] + 1, edits[i][j - 1] + 1});
      const bool is_swap = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (is_swap) edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

std::string nearest(std::string_view word, const std::vector<std::string>& choices) {
  const std::string wanted = lower(word.substr(0, 100));
  return *std::ranges::min_element(choices, {}, [&](const std::string& choice) {
    const std::string candidate = lower(choice);
    // Part of a name ("timeout" for "probe-timeout") is nearer than its edit distance says.
    const bool part = wanted.size() >= 4 && contains(candidate, wanted);
    return std::min<size_t>(edit_distance(wanted, candidate), part ? 2 : SIZE_MAX);
  });
}

std::string suggestion(std::string_view word, const std::vector<std::string>& choices, std::string_view fallback) {
  const std::string wanted = lower(word.substr(0, 100));
  const std::string choice = nearest(wanted, choices);
  const size_t letters = wanted.size() - std::min(wanted.find_first_not_of('-'), wanted.size());
  const bool is_part = letters >= 3 && contains(lower(choice), wanted);
  const bool is_typo = edit_distance(wanted, lower(choice)) <= std::min<size_t>((letters + 2) / 3, 3);
  return is_part || is_typo ? "; did you mean '" + choice + "'?" : std::string(fallback);
}

uint64_t stable_hash(std::string_view text, uint64_t seed) {
  for (const char c : text) seed = (seed ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return seed;
}

}  // namespace gpuwitness
