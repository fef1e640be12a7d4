// The text that `scan` prints.
#pragma once

#include <string>

#include "apps/scan/scan.h"

namespace gpuwitness::cli {

// For people: the verdict, then each device's findings with their cause and remedy.
std::string describe(const scan::ScanResult& result);

}  // namespace gpuwitness::cli
