#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuwitness {

// A device's place on the bus.
struct Pci {
  uint32_t domain = 0;
  uint8_t bus = 0;
  uint8_t device = 0;
  uint8_t function = 0;

  auto operator<=>(const Pci&) const = default;
  // Lower-case dddd:bb:dd.f.
  std::string text() const;
};

// Removes a leading address in any spelling: 4 to 8 domain digits, either case, function optional.
std::optional<Pci> consume_pci(std::string_view& text);
std::optional<Pci> parse_pci(std::string_view text);
std::optional<Pci> first_pci(std::string_view text);
std::optional<Pci> last_pci(std::string_view text);

}  // namespace gpuwitness
