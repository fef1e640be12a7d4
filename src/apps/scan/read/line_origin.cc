#include "apps/scan/read/line_origin.h"

#include <algorithm>

#include "base/text.h"
#include "sources/kernel_log/parser/prefix.h"
#include "sources/kernel_log/parser/text_check.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kMaxHostBytes = 253;
constexpr size_t kMaxLabelBytes = 400;

bool can_be_host(std::string_view word) {
  constexpr std::string_view kOtherWords[] = {"kernel", "nvrm",   "dmesg",  "warning", "warn",   "info",     "message",
                                              "msg",    "log",    "stdout", "stderr",  "output", "evidence", "kern",
                                              "user",   "daemon", "ssh",    "sudo",    "srun",   "hint",     "uname"};
  if (word.empty() || word.size() > kMaxHostBytes || !has_only_alnum_and(word, ".-_")) return false;
  const std::string name = lower(word);
  const bool is_rank = std::ranges::all_of(name, is_digit);
  return !is_rank && !name.ends_with("error") && std::ranges::count(kOtherWords, name) == 0;
}

bool is_path(std::string_view word) {
  return !contains(word, " ") && !word.starts_with('[') &&
         (contains(word, "/") || contains(word, ".log") || word.ends_with(".txt") || word.ends_with(".gz"));
}

// pdsh and clush report a host that they could not reach on a line of their own.
bool is_remote_shell_failure(std::string_view text) {
  return text.ends_with("exited with exit code 255") || contains(text, "command timeout") ||
         contains(text, "connect: ");
}

bool is_readable_line(std::string_view text) {
  const kernel_log::Prefix prefix = kernel_log::parse_prefix(text);
  if (prefix.known && (prefix.uptime_us || !prefix.date.empty())) return true;
  constexpr std::string_view kStarts[] = {"NVRM: ",
                                          "====",
                                          "<?xml",
                                          "NVIDIA-SMI has",
                                          "Unable to determine",
                                          "[rank",
                                          "Failed to initialize NVML",
                                          "No devices were",
                                          "Linux version ",
                                          R"({")"};
  return std::ranges::any_of(kStarts, [&](std::string_view start) { return text.starts_with(start); }) ||
         (!trim(text).empty() && kernel_log::is_tool_notice(text));
}

}  // namespace

std::optional<Label> find_label(std::string_view line) {
  if (line.starts_with("pdsh@") || line.starts_with("clush: ")) {
    const std::string_view host = before(after(line, ": "), ": ");
    if (!can_be_host(host) || !is_remote_shell_failure(trim(line))) return std::nullopt;
    return Label{{.host = std::string(host)}, "ssh: the host could not be reached\n", true};
  }
  const size_t colon = line.substr(0, kMaxLabelBytes).find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::string_view word = line.substr(0, colon);
  std::string_view rest = line.substr(colon + 1);
  const bool has_space = rest.starts_with(' ') || trim(rest).empty();
  if (has_space && can_be_host(word)) {
    consume(rest, " ");
    return Label{{.host = std::string(word)}, rest, is_readable_line(rest)};
  }
  if (!is_path(word) || kernel_log::parse_prefix(line).size > colon) return std::nullopt;
  if (std::string_view numbered = rest; consume_integer<uint64_t>(numbered) && consume(numbered, ":")) rest = numbered;
  return Label{{.path = std::string(word)}, rest, is_readable_line(rest)};
}

std::optional<LineOrigin> parse_heading(std::string_view line) {
  line = trim(line);
  if (line.starts_with("==> ") && line.ends_with(" <==") && line.size() < kMaxLabelBytes)
    return LineOrigin{.path = std::string(before(line.substr(4), " <=="))};
  const bool is_ansibles = (line.ends_with(" >>") && contains(line, " | rc=")) || contains(line, " | UNREACHABLE!");
  if (is_ansibles && can_be_host(before(line, " | "))) return LineOrigin{.host = std::string(before(line, " | "))};
  return std::nullopt;
}

bool is_heading_rule(std::string_view line) {
  line = trim(line);
  return (line.size() == 15 || line.size() == 16) && line.find_first_not_of('-') == std::string_view::npos;
}

std::string_view journal_host(std::string_view line) {
  if (!line.starts_with('{')) return {};
  return before(after(after(line, R"("_HOSTNAME")"), "\""), "\"").substr(0, kMaxHostBytes);
}

std::string_view telling_name(std::string_view host) {
  return host.starts_with("localhost") || host == "-" || host == "(none)" ? "" : host.substr(0, kMaxHostBytes);
}

}  // namespace gpuwitness::scan
