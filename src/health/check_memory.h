// What a check remembers from one observation to the next. The check declares it in its own file, and the state only
// holds it.
#pragma once

#include <any>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace gpuwitness::health {

// Holds one value of each type that a check asks for. The ledger does not store it, so a restart forgets it.
class CheckMemory {
 public:
  // Starts as T{}.
  template <class T>
  T& get() {
    for (std::any& value : values_) {
      if (T* found = std::any_cast<T>(&value)) return *found;
    }
    return values_.emplace_back().emplace<T>();
  }

  template <class T>
  const T& get() const {
    for (const std::any& value : values_) {
      if (const T* found = std::any_cast<T>(&value)) return *found;
    }
    static const T kInitial{};
    return kInitial;
  }

 private:
  std::vector<std::any> values_;
};

// A number about one GPU that the ledger stores for a check.
struct StoredNumber {
  enum class Lifetime : uint8_t {
    kDevice,  // until another device is in the slot
    kBoot,    // also until the node reboots
  };

  const char* key;  // in the ledger, so never rename or reuse one
  Lifetime lifetime;
};

// The values, by key.
using StoredNumbers = std::map<std::string_view, double>;

}  // namespace gpuwitness::health
