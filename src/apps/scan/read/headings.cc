#include "apps/scan/read/headings.h"

#include <re2/re2.h>

#include "base/text.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kMaxHeadingBytes = 400;

bool is_heading_rule(std::string_view line) {
  return (line.size() == 15 || line.size() == 16) && line.find_first_not_of('-') == std::string_view::npos;
}

std::optional<LineOrigin> parse_tools_heading(std::string_view line) {
  if (line.starts_with("==> ") && line.ends_with(" <=="))
    return LineOrigin{.path = std::string(before(line.substr(4), " <=="))};
  const bool is_ansibles = (line.ends_with(" >>") && contains(line, " | rc=")) || contains(line, " | UNREACHABLE!");
  if (is_ansibles && can_be_host(before(line, " | "))) return LineOrigin{.host = std::string(before(line, " | "))};
  return std::nullopt;
}

// Gives the name, and what stands around it.
std::optional<std::pair<std::string, std::string>> parse_echoed_name(std::string_view line) {
  static const RE2 kHeading(
      R"(([-=#*>\[ ]*(?i:(?:host|node)(?:name)?[:= ]+)?)([A-Za-z][\w.-]*\d(?:[\w.-]*\w)?)([-=#*<\]: ]*))", RE2::Latin1);
  std::string lead;
  std::string name;
  std::string trail;
  if (!RE2::FullMatch(std::string(line), kHeading, &lead, &name, &trail)) return std::nullopt;
  return std::pair(name, lead + "\n" + trail);
}

}  // namespace

void Headings::learn_style(std::string_view start_of_text) {
  start_of_text = trim(start_of_text.substr(0, 4096));
  const auto heading = parse_echoed_name(trim(before(start_of_text, "\n")));
  if (heading && is_readable_line(trim(after(start_of_text, "\n")))) style_ = heading->second;
}

std::optional<LineOrigin> Headings::read(std::string_view line) {
  line = trim(line);
  const Place before_line = std::exchange(place_, Place::kOutside);
  if (line.size() > kMaxHeadingBytes) return std::nullopt;
  if (is_heading_rule(line)) {
    if (before_line == Place::kAfterName) return LineOrigin{.host = name_};
    place_ = Place::kAfterRule;
  } else if (const std::string_view names = before(line, " (");
             before_line == Place::kAfterRule && can_be_hosts(names)) {
    name_ = names;
    place_ = Place::kAfterName;
  } else if (const auto echoed = style_ && !line.starts_with("[ ") ? parse_echoed_name(line) : std::nullopt) {
    if (echoed->second == style_) return LineOrigin{.host = echoed->first};
  }
  return parse_tools_heading(line);
}

}  // namespace gpuwitness::scan
