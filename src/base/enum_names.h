// Converts between an enumeration and the names that users and stored data see.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuwitness {

// Each enumeration has a `names_of` overload that lists its names in order.
template <class Enum>
constexpr std::string_view name(Enum value) {
  return names_of(value)[static_cast<size_t>(value)];
}

template <class Enum>
constexpr std::optional<Enum> from_name(std::string_view text) {
  const auto& names = names_of(Enum{});
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == text) return static_cast<Enum>(i);
  }
  return std::nullopt;
}

template <class Enum>
std::vector<std::string> all_names() {
  const auto& names = names_of(Enum{});
  return {names.begin(), names.end()};
}

template <class... Text>
constexpr auto name_list(Text... text) {
  return std::array<std::string_view, sizeof...(Text)>{text...};
}

}  // namespace gpuwitness
