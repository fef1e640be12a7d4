#pragma once

#include <string>

#include "model/findings.h"

namespace gpuwitness::cli {

// For people: the verdict, then each device's story with its first cause and its remedy.
std::string describe(const ScanResult& result);

}  // namespace gpuwitness::cli
