// The value of a label for something that may be absent. An empty label is the same to Prometheus as none.
#pragma once

#include <optional>
#include <string>

#include "model/pci.h"

namespace gpuwitness::http {

inline std::string label(const std::optional<int>& number) { return number ? std::to_string(*number) : ""; }
inline std::string label(const std::optional<Pci>& pci) { return pci ? pci->text() : ""; }

}  // namespace gpuwitness::http
