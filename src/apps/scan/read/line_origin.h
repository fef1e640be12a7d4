// Tells which machine a line of a collected log is from. Pure functions, which any thread may call.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuwitness::scan {

// Both are empty if the line does not say.
struct LineOrigin {
  std::string host;
  std::string path;  // of the file that the line was taken from

  bool is_known() const { return !host.empty() || !path.empty(); }
  auto operator<=>(const LineOrigin&) const = default;
};

// What pdsh, clush or grep has put before a line.
struct Label {
  LineOrigin origin;
  std::string_view rest;
  // The rest is a kind of line that `scan` reads. Otherwise the label may be just the start of a message.
  bool is_certain = false;
};

std::optional<Label> find_label(std::string_view line);

// A line by which ansible or tail says whose lines follow.
std::optional<LineOrigin> parse_heading(std::string_view line);
// dshbak and clush -b put a host's name between two such lines.
bool is_heading_rule(std::string_view line);

// The name in a line of journalctl -o json, without parsing all of it.
std::string_view journal_host(std::string_view line);
// Empty for a name that any machine may have, such as localhost.
std::string_view telling_name(std::string_view host);

}  // namespace gpuwitness::scan
