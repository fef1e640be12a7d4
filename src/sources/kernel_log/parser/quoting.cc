#include "sources/kernel_log/parser/quoting.h"

#include <algorithm>

#include "base/text.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr size_t kMaxTaskNameLength = 15;

// "a.out[4242]: segfault at ..."
bool starts_with_name_and_bracketed_pid(std::string_view message) {
  const std::string_view head = message.substr(0, kMaxTaskNameLength + 1);
  for (size_t at = head.find('['); at != std::string_view::npos; at = head.find('[', at + 1)) {
    std::string_view rest = message.substr(at + 1);
    const bool has_pid = consume_integer<uint32_t>(rest).has_value();
    if (has_pid && (rest.starts_with("]: ") || rest.starts_with("] "))) return true;
  }
  return false;
}

// "a.out invoked oom-killer: ..."
bool starts_with_name_and_known_words(std::string_view message) {
  constexpr std::string_view kAfterName[] = {" invoked oom-killer", ": page allocation", ": vmalloc"};
  return std::ranges::any_of(kAfterName, [&](std::string_view words) {
    return contains(message.substr(0, kMaxTaskNameLength + words.size()), words);
  });
}

// "a.out (4242) used greatest stack depth", "a.out (4242): drop_caches: 3"
bool starts_with_name_and_parenthesised_pid(std::string_view message) {
  const size_t open = message.substr(0, kMaxTaskNameLength + 2).rfind(" (");
  if (open == std::string_view::npos) return false;
  std::string_view rest = message.substr(open + 2);
  const bool has_pid = consume_integer<uint32_t>(rest).has_value();
  return has_pid && (rest.starts_with(") ") || rest.starts_with("): "));
}

// Whether `text` has a syslog tag's process id, such as "[2167]: ".
bool has_program_tag(std::string_view text) {
  for (size_t end = text.find("]: "); end != std::string_view::npos; end = text.find("]: ", end + 1)) {
    const size_t start = text.substr(0, end).find_last_not_of("0123456789");
    if (start != std::string_view::npos && start + 1 < end && text[start] == '[') return true;
  }
  return false;
}

}  // namespace

bool starts_with_task_name(std::string_view message) {
  return starts_with_name_and_bracketed_pid(message) || starts_with_name_and_known_words(message) ||
         starts_with_name_and_parenthesised_pid(message);
}

// An Xid quotes a program's name, and an API mismatch quotes the version that a program sent. Either can hold a
// newline.
bool has_trusted_later_lines(std::string_view message) {
  return message.starts_with(kDriverTag) && !is_xid(message) && !message.starts_with("NVRM: API mismatch") &&
         !starts_with_task_name(message);
}

bool introduces_quotation(std::string_view lead) {
  if (has_program_tag(lead)) return true;
  constexpr std::string_view kSigns[] = {"traps: ",     "cgroup",   "cpuset=",   "oom-kill",  "oom_reaper", "audit: ",
                                         "overlayfs: ", "Comm: ",   " comm ",    "process '", "Tasks in /", "Task in /",
                                         "parameter '", "coredump", "Core dump", "fuse: "};
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return contains(lead, sign); });
}

// The list is short on purpose. The parser ignores the lines that have the same time as such a message, and with a
// coarse clock a real fault can have the same time as any other record.
bool quotes_long_name(std::string_view message) {
  if (message.starts_with("NVRM")) return message.starts_with("NVRM: API mismatch");
  constexpr std::string_view kSigns[] = {"]: segfault at ", "]: unhandled ", "traps: ",  "process '",
                                         "overlayfs: ",     "parameter '",   "coredump", "Core dump"};
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return contains(message, sign); });
}

}  // namespace gpuwitness::kernel_log
