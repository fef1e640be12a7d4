#include "core/pci.h"

#include <fmt/core.h>

#include "core/text.h"

namespace gpuwitness {
namespace {

std::optional<uint8_t> consume_byte(std::string_view& text) {
  if (!consume(text, ":") || text.size() < 2) return std::nullopt;
  const auto value = parse_integer<uint8_t>(text.substr(0, 2), 16);
  text.remove_prefix(2);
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
  const auto domain = parse_integer<uint32_t>(text.substr(0, digits), 16);
  std::string_view rest = text.substr(digits);
  const auto bus = consume_byte(rest);
  const auto device = consume_byte(rest);
  if (!domain || !bus || !device) return std::nullopt;
  Pci pci{*domain, *bus, *device};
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
