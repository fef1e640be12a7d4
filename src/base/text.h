// Small string functions. They are pure, so any thread may call them. Letter case means that of ASCII.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwitness {

constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";  // in UTF-8

// Text that is safe in a terminal, a label or JSON: control characters, direction overrides and
// invalid UTF-8 become \xNN. Longer text is cut near `limit` bytes and ends in "...".
std::string sanitize(std::string_view text, size_t limit = 1024);

// Removes spaces, tabs, line ends and NUL bytes from both ends.
std::string_view trim(std::string_view text);
std::string lower(std::string_view text);
std::string capitalised(std::string_view text);
std::vector<std::string_view> split(std::string_view text, std::string_view separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
// `part` must not be empty.
std::string replace_all(std::string_view text, std::string_view part, std::string_view replacement);
// Whether it has nothing but letters, digits and the characters of `punctuation`.
bool has_only_alnum_and(std::string_view text, std::string_view punctuation);

// "1 line", "2 lines".
std::string counted(uint64_t count, std::string_view noun);

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

// The text after the first `marker`; empty without one.
inline std::string_view after(std::string_view text, std::string_view marker) {
  const size_t at = text.find(marker);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + marker.size());
}
// The text before the first `marker`; all of it without one.
inline std::string_view before(std::string_view text, std::string_view marker) {
  return text.substr(0, text.find(marker));
}

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Removes `prefix` from the start of `text` if it is there.
inline bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

// Removes a leading integer from `text`.
template <class T>
std::optional<T> consume_integer(std::string_view& text, int base = 10) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(static_cast<size_t>(end - text.data()));
  return value;
}

// The integer that is the whole of `text`.
template <class T>
std::optional<T> parse_integer(std::string_view text, int base = 10) {
  const auto value = consume_integer<T>(text, base);
  return text.empty() ? value : std::nullopt;
}

// Removes a leading finite decimal number from `text`.
std::optional<double> consume_decimal(std::string_view& text);

size_t edit_distance(std::string_view a, std::string_view b);
// The choice that `word` most likely meant. `choices` must not be empty.
std::string nearest(std::string_view word, const std::vector<std::string>& choices);
// "; did you mean 'x'?" if a choice is close to `word`, and otherwise `fallback`.
std::string suggestion(std::string_view word, const std::vector<std::string>& choices, std::string_view fallback);

// FNV-1a. Stored data depends on its values, so it must never change.
uint64_t stable_hash(std::string_view text, uint64_t seed = 0xcbf29ce484222325);

}  // namespace gpuwitness
