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

bool can_be_host(std::string_view word);
// Also "gpu-[01-03,07]".
bool can_be_hosts(std::string_view word);
// Whether the text starts with a kind of line that `scan` reads.
bool is_readable_line(std::string_view text);

// The name in a line of journalctl -o json, without parsing all of it.
std::string_view journal_host(std::string_view line);
// Empty for a name that any machine may have, such as localhost or an image's ubuntu.
std::string_view telling_name(std::string_view host);

}  // namespace gpuwitness::scan
