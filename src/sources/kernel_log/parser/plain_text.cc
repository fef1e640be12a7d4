#include "sources/kernel_log/parser/plain_text.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::kernel_log {
namespace {

// The length of the colour sequence that starts `text`, such as "\e[1;31m" or grep's "\e[K"; 0 if there is none.
size_t colour_sequence_length(std::string_view text) {
  if (!text.substr(1).starts_with('[')) return 0;
  const size_t end = text.find_first_not_of("0123456789;", 2);
  const bool is_colour = end != std::string_view::npos && (text[end] == 'm' || text[end] == 'K');
  return is_colour ? end + 1 : 0;
}

std::string without_colours(std::string_view text) {
  std::string out;
  for (size_t at = text.find(kEscape); at != std::string_view::npos; at = text.find(kEscape)) {
    const size_t length = colour_sequence_length(text.substr(at));
    const size_t kept = length > 0 ? at : at + 1;
    out += text.substr(0, kept);
    text.remove_prefix(kept + length);
  }
  return out += text;
}

// A log that was copied from a web page or a mail can have no-break spaces, and one that an editor saved, tabs.
std::string with_plain_spaces(std::string_view text) {
  std::string out;
  for (const std::string_view part : split(text, kNoBreakSpace)) out.append(part).append(" ");
  out.pop_back();
  std::ranges::replace(out, '\t', ' ');
  return out;
}

}  // namespace

bool is_plain(std::string_view text) {
  return text.find(kEscape) == std::string_view::npos && !contains(text, kNoBreakSpace) && !contains(text, "\t");
}

std::string to_plain(std::string_view text) { return with_plain_spaces(without_colours(text)); }

bool is_export(std::string_view line) {
  line = trim(line.substr(0, 64));
  return line.starts_with('"') || line.starts_with(R"({")") || line.starts_with("[{") || line.starts_with(R"([")");
}

std::vector<std::string_view> split_at_quotes(std::string_view text) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool escaped = in_string && (text[at] == '\\' || text.substr(at, 2) == R"("")");
    if (escaped) {
      ++at;
    } else if (text[at] == '"') {
      parts.push_back(text.substr(start, at - start));
      start = at + 1;
      in_string = !in_string;
    }
  }
  parts.push_back(text.substr(start));
  return parts;
}

}  // namespace gpuwitness::kernel_log
