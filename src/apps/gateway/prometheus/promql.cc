#include "apps/gateway/prometheus/promql.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gpuwitness::gateway {
namespace {

std::string with_backslashes(std::string_view text, std::string_view before_these) {
  std::string out;
  for (const char c : text) {
    if (contains(before_these, {&c, 1})) out += '\\';
    out += c;
  }
  return out;
}

}  // namespace

std::string string_literal(std::string_view text) { return '"' + with_backslashes(text, R"("\)") + '"'; }

std::string one_of(const std::vector<std::string>& values) {
  std::vector<std::string> patterns;
  patterns.reserve(values.size());
  for (const std::string& value : values) patterns.push_back(with_backslashes(value, R"(\.+*?()|[]{}^$)"));
  return string_literal(join(patterns, "|"));
}

size_t bytes_in_list(const std::string& value) { return one_of({value}).size() - 1; }

std::vector<std::vector<std::string>> in_lists(const std::vector<std::string>& values) {
  std::vector<std::vector<std::string>> lists;
  size_t bytes = 0;
  for (const std::string& value : values) {
    bytes += bytes_in_list(value);
    if (lists.empty() || bytes > kMaxNameListBytes || lists.back().size() >= kMaxNodesInQuery) {
      lists.emplace_back();
      bytes = bytes_in_list(value);
    }
    lists.back().push_back(value);
  }
  return lists;
}

std::string named_part(std::string_view name, std::string_view promql) {
  return fmt::format(R"(label_replace({}, "{}", "{}", "", ""))", promql, kPartLabel, name);
}

}  // namespace gpuwitness::gateway
