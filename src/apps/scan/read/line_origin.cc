#include "apps/scan/read/line_origin.h"

#include <algorithm>

#include "apps/scan/read/parsed_line.h"
#include "base/text.h"
#include "sources/kernel_log/parser/prefix.h"
#include "sources/kernel_log/parser/text_check.h"

namespace gpuwitness::scan {
namespace {

constexpr size_t kMaxHostBytes = 253;
constexpr size_t kMaxLabelBytes = 400;

bool is_path(std::string_view word) {
  return !contains(word, " ") && !word.starts_with('[') &&
         (contains(word, "/") || contains(word, ".log") || word.ends_with(".txt") || word.ends_with(".gz"));
}

// pdsh and clush report a host that they could not reach on a line of their own. Any other status is the command's,
// as when grep finds nothing.
bool is_remote_shell_failure(std::string_view text) {
  return text.ends_with("exit code 255") || !contains(text, "exit code ");
}

// "12: " from srun --label, or "gpu-17\t" from parallel --tag, before a line of the kernel's.
std::optional<Label> find_other_label(std::string_view line) {
  std::string_view rest = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  const std::string_view word = rest.substr(0, std::min(rest.find_first_of(":\t "), kMaxHostBytes));
  rest.remove_prefix(word.size());
  const bool is_task = parse_integer<uint32_t>(word) && consume(rest, ": ");
  if (!is_task && !(rest.starts_with('\t') && can_be_host(word) && std::ranges::any_of(word, is_digit)))
    return std::nullopt;
  consume(rest, "\t");
  LineOrigin origin = is_task ? LineOrigin{.path = "task-" + std::string(word)} : LineOrigin{.host = std::string(word)};
  return Label{std::move(origin), rest, ParsedLine(rest).is_kernels()};
}

}  // namespace

bool can_be_host(std::string_view word) {
  constexpr std::string_view kOtherWords[] = {"kernel", "nvrm",   "dmesg",  "warning", "warn",   "info",     "message",
                                              "msg",    "log",    "stdout", "stderr",  "output", "evidence", "kern",
                                              "user",   "daemon", "ssh",    "sudo",    "srun",   "hint",     "uname"};
  if (word.empty() || word.size() > kMaxHostBytes || !has_only_alnum_and(word, ".-_")) return false;
  const std::string name = lower(word);
  const bool is_rank = std::ranges::all_of(name, is_digit);
  return !is_rank && !name.ends_with("error") && std::ranges::count(kOtherWords, name) == 0;
}

bool can_be_hosts(std::string_view word) {
  return can_be_host(word) ||
         (word.ends_with(']') && word.size() <= kMaxHostBytes && has_only_alnum_and(word, ".-_[],"));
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

std::optional<Label> find_label(std::string_view line) {
  if (line.starts_with("pdsh@") || line.starts_with("clush: ")) {
    const std::string_view host = before(before(after(line, ": "), ": "), " (");
    if (!contains(after(line, ": "), ": ") || !can_be_hosts(host) || !is_remote_shell_failure(trim(line)))
      return std::nullopt;
    return Label{{.host = std::string(host)}, "ssh: the host could not be reached\n", true};
  }
  if (auto label = find_other_label(line)) return label;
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

std::string_view journal_host(std::string_view line) {
  if (!line.starts_with('{')) return {};
  return before(after(after(line, R"("_HOSTNAME")"), "\""), "\"").substr(0, kMaxHostBytes);
}

std::string_view telling_name(std::string_view host) {
  constexpr std::string_view kDefaults[] = {"-", "(none)", "ubuntu", "debian", "fedora", "linux", "tegra-ubuntu"};
  return host.starts_with("localhost") || std::ranges::count(kDefaults, host) > 0 ? "" : host.substr(0, kMaxHostBytes);
}

}  // namespace gpuwitness::scan
