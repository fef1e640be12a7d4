#include "model/pci.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gpuwitness {
namespace {

// By hand, as every line of a storm has an address.
std::optional<uint32_t> parse_hex(std::string_view digits) {
  uint32_t value = 0;
  for (const char c : digits) {
    const int letter = (c | ' ') - 'a';  // in either case
    if (!is_digit(c) && (letter < 0 || letter > 5)) return std::nullopt;
    value = value << 4 | static_cast<uint32_t>(is_digit(c) ? c - '0' : letter + 10);
  }
  return value;
}

std::optional<Pci> next_pci(std::string_view& text) {
  for (; !text.empty(); text.remove_prefix(1)) {
    if (const auto pci = consume_pci(text)) return pci;
  }
  return std::nullopt;
}

}  // namespace

std::string Pci::text() const { return fmt::format("{:04x}:{:02x}:{:02x}.{}", domain, bus, device, function); }

std::optional<Pci> consume_pci(std::string_view& text) {
  const size_t digits = text.substr(0, 9).find(':');
  if (digits < 4 || digits > 8) return std::nullopt;
  std::string_view rest = text.substr(digits);
  if (rest.size() < 6 || rest[3] != ':') return std::nullopt;  // ":41:00"
  const auto domain = parse_hex(text.substr(0, digits));
  const auto bus = parse_hex(rest.substr(1, 2));
  const auto device = parse_hex(rest.substr(4, 2));
  if (!domain || !bus || !device) return std::nullopt;
  rest.remove_prefix(6);
  Pci pci{*domain, static_cast<uint8_t>(*bus), static_cast<uint8_t>(*device)};
  if (rest.size() >= 2 && rest[0] == '.' && rest[1] >= '0' && rest[1] <= '7') {
    pci.function = static_cast<uint8_t>(rest[1] - '0');
    rest.remove_prefix(2);
  }
  text = rest;
  return pci;
}

std::optional<Pci> parse_pci(std::string_view text) {
  const auto pci = consume_pci(text);
  return text.empty() ? pci : std::nullopt;
}

std::optional<Pci> first_pci(std::string_view text) { return next_pci(text); }

std::optional<Pci> last_pci(std::string_view text) {
  std::optional<Pci> last;
  while (const auto pci = next_pci(text)) last = pci;
  return last;
}

}  // namespace gpuwitness
