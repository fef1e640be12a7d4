#include "health/slot.h"

namespace gpuwitness::health {

void Slot::mark_seen() {
  if (this_boot.contact == Contact::kNotSeen) this_boot.contact = Contact::kSeen;
}

void Slot::retire(Time now) {
  if (occupancy == Occupancy::kExpected) occupancy = Occupancy::kRetired;
  if (occupancy == Occupancy::kRefilled) occupancy = Occupancy::kGivenUp;
  retired_at = now;
}

void Slot::reinstate() {
  if (occupancy == Occupancy::kRetired) occupancy = Occupancy::kExpected;
  if (occupancy == Occupancy::kGivenUp) occupancy = Occupancy::kRefilled;
}

std::optional<double> Slot::recall(const StoredNumber& number) const {
  const StoredNumbers& values = number.lifetime == StoredNumber::Lifetime::kBoot ? this_boot.numbers : numbers;
  const auto found = values.find(number.key);
  return found == values.end() ? std::nullopt : std::optional(found->second);
}

void Slot::remember(const StoredNumber& number, std::optional<double> value) {
  StoredNumbers& values = number.lifetime == StoredNumber::Lifetime::kBoot ? this_boot.numbers : numbers;
  if (value) {
    values[number.key] = *value;
  } else {
    values.erase(number.key);
  }
}

}  // namespace gpuwitness::health
