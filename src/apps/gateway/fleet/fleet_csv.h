// The fleet's views as CSV. No cell can act as a formula. Pure.
#pragma once

#include "apps/gateway/fleet/losses.h"
#include "apps/gateway/fleet/ranking.h"
#include "apps/gateway/fleet/timeline.h"

namespace gpuwitness::gateway {

enum class CsvReader : bool {
  kProgram,
  // It would take an address for a time and a version for a number, so those are marked as text. The file also gets a
  // byte order mark, without which Excel does not read UTF-8.
  kSpreadsheet,
};

std::string to_csv(const Fleet& fleet, CsvReader reader);
std::string to_csv(const Losses& losses, CsvReader reader);
std::string to_csv(const Ranking& ranking, CsvReader reader);
std::string to_csv(const Timeline& timeline, CsvReader reader);

}  // namespace gpuwitness::gateway
