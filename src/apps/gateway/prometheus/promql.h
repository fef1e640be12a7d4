// Pieces of queries. Pure.
//
// Every query must mean the same to Prometheus and VictoriaMetrics. So none uses changes(), increase() or delta(), for
// which the latter counts a series' first sample as a change. And there, timestamp() still gives the last sample
// of a series that has been marked as stale, so it never shows that a series is there.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuwitness::gateway {

// VictoriaMetrics takes a query of 16 KiB, and one query can hold a list of names twice.
constexpr size_t kMaxNameListBytes = 7000;
constexpr size_t kMaxNodesInQuery = 500;

constexpr const char* kPartLabel = "gpuwitness_part";

std::string string_literal(std::string_view text);
// A string for "=~" that matches just these values.
std::string one_of(const std::vector<std::string>& values);
// What one more value adds to the length of that.
size_t bytes_in_list(const std::string& value);
// The values, in lists that each fit one query.
std::vector<std::vector<std::string>> in_lists(const std::vector<std::string>& values);

// Lets several queries be joined by "or". Sample::metric() then gives `name`.
std::string named_part(std::string_view name, std::string_view promql);

}  // namespace gpuwitness::gateway
