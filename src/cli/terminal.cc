#include "cli/terminal.h"

#include <algorithm>
#include <cerrno>

#include "platform/os/clock.h"
#include "platform/os/log.h"

namespace gpuwitness::cli {
namespace {

constexpr Duration kRedrawInterval = 100ms;

bool write_failed = false;

bool is_terminal(int fd) { return ::isatty(fd) == 1 && os::environment("TERM") != "dumb"; }

bool& uses_colour() {
  static bool on = is_terminal(STDOUT_FILENO) && !os::environment("NO_COLOR");
  return on;
}

// In characters, without colour escapes.
size_t width_of(std::string_view text) {
  size_t width = 0;
  bool in_escape = false;
  for (const char c : text) {
    const bool continues_utf8_character = (static_cast<unsigned char>(c) & 0xc0) == 0x80;
    if (c == '\x1b' || in_escape) {
      in_escape = c != 'm';
    } else if (!continues_utf8_character) {
      ++width;
    }
  }
  return width;
}

std::string_view ansi_code(Style style) {
  switch (style) {
    case Style::kDim:
      return "2";
    case Style::kGreen:
      return "32";
    case Style::kYellow:
      return "33";
    case Style::kRed:
      return "1;31";
    case Style::kBold:
      break;
  }
  return "1";
}

Style style_of(Health health) {
  switch (health) {
    case Health::kHealthy:
      return Style::kGreen;
    case Health::kDegraded:
      return Style::kYellow;
    case Health::kUnhealthy:
      return Style::kRed;
    case Health::kUnknown:
      break;
  }
  return Style::kBold;
}

}  // namespace

void print(std::string_view text) {
  if (write_failed) return;
  const bool written = os::write_all(STDOUT_FILENO, text);
  if (written || errno == EPIPE) return;
  write_failed = true;
  os::log("{}", os::system_failure("write", "the result").value().message);
}

bool output_failed() { return write_failed; }

std::string styled(std::string_view text, Style style) {
  return uses_colour() ? fmt::format("\x1b[{}m{}\x1b[0m", ansi_code(style), text) : std::string(text);
}

void turn_colour_off() { uses_colour() = false; }

std::string styled(std::string_view text, Health health) { return styled(text, style_of(health)); }

Table::Table(std::vector<std::string> header) {
  for (std::string& cell : header) cell = styled(cell, Style::kDim);
  if (!header.empty()) add(std::move(header));
}

std::string Table::text(std::string_view indent) const {
  std::vector<size_t> widths;
  for (const auto& row : rows_) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  std::string out;
  for (const auto& row : rows_) {
    out += indent;
    for (size_t i = 0; i < row.size(); ++i) {
      out += row[i];
      if (i + 1 < row.size()) out.append(widths[i] - width_of(row[i]) + 2, ' ');
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  return out;
}

ProgressBar::ProgressBar() : enabled_(is_terminal(STDERR_FILENO)), next_redraw_(os::now().uptime + kRedrawInterval) {}

ProgressBar::~ProgressBar() {
  if (drawn_) os::write_all(STDERR_FILENO, "\r\x1b[K");
}

void ProgressBar::show(uint64_t done, uint64_t total) {
  constexpr uint64_t kWidth = 30;
  constexpr uint64_t kMegabyte = 1000000;
  if (!enabled_) return;
  const bool begins_large_input = !drawn_ && total >= 50 * kMegabyte;
  const bool is_due = begins_large_input || os::now().uptime >= next_redraw_;
  if (!is_due) return;
  next_redraw_ = os::now().uptime + kRedrawInterval;
  drawn_ = true;
  if (total == 0 || done > total) {
    os::write_all(STDERR_FILENO, fmt::format("\r{} MB read\x1b[K", done / kMegabyte));
    return;
  }
  os::write_all(STDERR_FILENO,
                fmt::format("\r[{:<{}}] {:3}%  {} of {} MB\x1b[K", std::string(done * kWidth / total, '#'), kWidth,
                            done * 100 / total, done / kMegabyte, total / kMegabyte));
}

}  // namespace gpuwitness::cli
