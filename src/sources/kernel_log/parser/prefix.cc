#include "sources/kernel_log/parser/prefix.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "base/time.h"
#include "sources/kernel_log/parser/quoting.h"

namespace gpuwitness::kernel_log {
namespace {

// A syslog priority is 8 times the facility plus the level, and the kernel's facility is 0.
constexpr uint64_t kFirstUserPriority = 8;
constexpr size_t kMaxHeaderLength = 200;
constexpr size_t kMaxFirstColonOffset = 24;  // the first colon of a date comes this early in any language
constexpr uint64_t kMicrosecondsPerSecond = 1000000;

void skip_spaces(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(' '), text.size())); }

// Each consume_ function removes one form of prefix from the start of `text` if it is there, and notes in `prefix`
// what it says.

// /dev/kmsg's priority, sequence number, time and flags: "4,2211,1843308145,-;"
bool consume_device_header(std::string_view& text, Prefix& prefix) {
  std::string_view rest = text;
  const auto field = [&] {
    const auto value = consume_integer<uint64_t>(rest);
    return consume(rest, ",") ? value : std::nullopt;
  };
  const auto priority = field();
  const auto sequence = field();
  const auto uptime = field();
  if (!priority || !sequence || !uptime || !contains(rest, ";")) return false;
  prefix = {.known = true, .uptime_us = uptime, .sequence = sequence, .injected = *priority >= kFirstUserPriority};
  text = after(rest, ";");
  return true;
}

// "<4>"
void consume_priority(std::string_view& text, Prefix& prefix) {
  std::string_view rest = text;
  const auto priority = consume(rest, "<") ? consume_integer<uint64_t>(rest) : std::nullopt;
  if (!priority || !consume(rest, ">")) return;
  prefix.injected = *priority >= kFirstUserPriority;
  prefix.known = true;
  if (rest.starts_with("1 2")) rest.remove_prefix(2);  // RFC 5424's version, before the year
  text = rest;
}

// "kern  :warn  : " from dmesg -x, and "user: warning: " from Talos.
bool consume_facility(std::string_view& text, Prefix& prefix) {
  constexpr std::string_view kFacilities[] = {"kern", "user", "daemon", "syslog", "auth", "authpriv", "mail"};
  constexpr std::string_view kLevels[] = {"emerg",   "alert",  "crit", "err",  "warn",
                                          "warning", "notice", "info", "debug"};
  const std::string_view facility = trim(before(text.substr(0, 12), ":"));
  if (std::ranges::count(kFacilities, facility) == 0) return false;
  const std::string_view rest = after(text, ":");
  if (std::ranges::count(kLevels, trim(before(rest, ":"))) == 0) return false;
  prefix.injected = facility != "kern";
  prefix.has_kernel_tag = true;
  prefix.known = true;
  text = after(rest, ":");
  skip_spaces(text);
  return true;
}

// The length of `text` up to the end of its first HH:MM:SS, if that is near the start; otherwise 0.
size_t length_through_time_of_day(std::string_view text) {
  const size_t colon = text.substr(0, kMaxFirstColonOffset + 1).find(':');
  if (colon == std::string_view::npos || colon < 2) return 0;
  if (colon >= 3 && is_digit(text[colon - 3])) return 0;  // a PCI address
  std::string_view rest = text.substr(colon - 2);
  if (!consume_time_of_day(rest)) return 0;
  rest.remove_prefix(before(rest, " ").size());  // an offset
  // journalctl -o short-full starts with a weekday and a year, and has its zone as a word.
  const bool is_full = text.size() > 8 && text[3] == ' ' && is_digit(text[4]) && text[8] == '-';
  const std::string_view word = before(after(rest, " "), " ");
  const bool is_zone =
      word.size() >= 3 && word.size() <= 5 && std::ranges::none_of(word, [](char c) { return c >= 'a'; });
  if (word == "UTC" || (is_full && is_zone)) rest.remove_prefix(1 + word.size());
  return text.size() - rest.size();
}

// "1843.308145", as microseconds.
std::optional<uint64_t> consume_seconds(std::string_view& text) {
  std::string_view rest = text;
  const auto whole = consume_integer<uint32_t>(rest);
  if (!whole || !consume(rest, ".")) return std::nullopt;
  uint64_t time = *whole * kMicrosecondsPerSecond;
  for (uint64_t weight = kMicrosecondsPerSecond / 10; !rest.empty() && is_digit(rest[0]); weight /= 10) {
    time += static_cast<uint64_t>(rest[0] - '0') * weight;
    rest.remove_prefix(1);
  }
  text = rest;
  return time;
}

void consume_date(std::string_view& text, Prefix& prefix) {
  if (text.starts_with('[')) return;
  size_t size = length_through_time_of_day(text);
  if (std::string_view rest = text; size == 0 && consume_seconds(rest) && text.find('.') == 10) {
    size = text.size() - rest.size();  // journalctl -o short-unix writes ten digits and a fraction
  }
  if (size == 0) return;
  prefix.date = text.substr(0, size);
  // Only dmesg --time-format iso has a comma before the fraction. After any other date, a host and a tag may follow.
  prefix.known = size > 19 && prefix.date[10] == 'T' && prefix.date[19] == ',';
  text.remove_prefix(size);
  skip_spaces(text);
}

// A mail's quotation marks, a priority, a facility with or without a node's name before it, and a date.
void consume_up_to_brackets(std::string_view& text, Prefix& prefix) {
  text.remove_prefix(std::min(text.find_first_not_of("> \t"), text.size()));
  consume_priority(text, prefix);
  if (!consume_facility(text, prefix)) {
    std::string_view after_node = after(text.substr(0, kMaxHeaderLength), " ");
    if (consume_facility(after_node, prefix) && after_node.starts_with('[')) {
      prefix.host = before(before(text, " "), ":");
      text.remove_prefix(static_cast<size_t>(after_node.data() - text.data()));
    }
  }
  consume_date(text, prefix);
}

// `inside` is the text between one pair of brackets in a prefix. It has a digit, or is "...".
void read_bracketed(std::string_view inside, Prefix& prefix) {
  std::string_view rest = inside;
  if (const auto uptime = consume_seconds(rest)) {
    if (!prefix.uptime_us) prefix.uptime_us = uptime;
    prefix.known = true;
  } else if (contains(inside, ":")) {
    prefix.date = trim(before(inside, "<"));
    // dmesg's dates start with a weekday or a month. One that starts with its year is some other logger's.
    const bool starts_with_year = parse_integer<int>(inside.substr(0, 4)).has_value();
    if (!starts_with_year) prefix.known = true;
  } else if (inside == "..." || inside[0] == '+') {
    prefix.known = true;
  }
}

// "[ 1843.308145] ", "[Sun Feb 23 16:24:18 2025] ", "[  +0.131517] ", "[  T1946] ", and "[...] " in a shortened paste
void consume_brackets(std::string_view& text, Prefix& prefix) {
  while (text.starts_with('[')) {
    const size_t end = text.substr(0, 64).find(']');
    if (end == std::string_view::npos) return;
    // A task can call itself "[1.000000]". The kernel pads its time so wide that a name could hold nothing else.
    const bool is_kernels_time = !prefix.uptime_us && end + 1 >= std::string_view("[    1.000000]").size();
    if (prefix.known && !is_kernels_time && starts_with_task_name(text)) return;
    const std::string_view inside = trim(text.substr(1, end - 1));
    if (inside != "..." && std::ranges::none_of(inside, is_digit)) return;  // "[Hardware Error]" is the message
    read_bracketed(inside, prefix);
    text.remove_prefix(end + 1);
    consume(text, ":");
    consume(text, " ");
  }
}

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '-' || c == '_' || c == '/';
}

// Removes a host name, or another plain word, and the space after it. syslog-ng can write "host/address".
bool consume_word(std::string_view& text) {
  const auto* end = std::ranges::find_if_not(text, is_name_character);
  if (end == text.begin() || end == text.end() || *end != ' ') return false;
  text = {end + 1, text.end()};
  return true;
}

// "kernel: ", "host kernel: ", BusyBox's "host kern.warn kernel: ", or RFC 5424's "host kernel - - - "
bool consume_kernel_tag(std::string_view& text, Prefix& prefix) {
  const int max_words_before = prefix.known ? 1 : 2;
  std::string_view rest = text;
  std::string_view host;
  for (int words = 0; !consume(rest, "kernel: ") && !consume(rest, "kernel - - - "); ++words) {
    if (!rest.starts_with("kern.")) host = before(before(rest, " "), "/");
    if (words == max_words_before || !consume_word(rest)) return false;
  }
  prefix.host = host;
  prefix.has_kernel_tag = true;
  text = rest;
  return true;
}

// In "host sshd[71]: ..." or "host app: ...", the message is a program's, and starts with that program's name.
bool consume_host_before_program(std::string_view& text, Prefix& prefix) {
  std::string_view rest = text;
  if (!consume_word(rest)) return false;
  const std::string_view tag = before(rest, " ");
  // On a serial console, the kernel's lines break into the prompt.
  if (!tag.ends_with(':') || tag == "login:") return false;
  if (tag.ends_with("]:"))
    prefix.host = before(before(text, " "), "/");  // without a process id, the word may be a log level
  text = rest;
  return true;
}

// rsyslog: "message repeated 3 times: [ TEXT]"
void consume_repeats(std::string_view& text, Prefix& prefix) {
  std::string_view rest = text;
  const auto times = consume(rest, "message repeated ") ? consume_integer<uint32_t>(rest) : std::nullopt;
  if (!times || !consume(rest, " times: [")) return;
  prefix.times = std::max(*times, 1U);
  skip_spaces(rest);
  text = rest;
}

}  // namespace

Prefix parse_prefix(std::string_view line) {
  Prefix prefix;
  std::string_view text = line;
  if (!consume_device_header(text, prefix)) {
    if (!text.starts_with('[')) consume_up_to_brackets(text, prefix);
    consume_brackets(text, prefix);
    if (consume_kernel_tag(text, prefix)) {
      prefix.known = true;
      consume_repeats(text, prefix);
      consume_brackets(text, prefix);
    } else if (!prefix.known && !prefix.date.empty()) {
      prefix.known = consume_host_before_program(text, prefix);
    }
  }
  prefix.size = line.size() - text.size();
  return prefix;
}

size_t find_inner_prefix(std::string_view line) {
  const size_t tag = line.find("kernel: ");
  const std::string_view head = line.substr(0, std::min(tag, kMaxHeaderLength));
  for (size_t at = head.find('['); at != std::string_view::npos; at = head.find('[', at + 1)) {
    const Prefix prefix = parse_prefix(line.substr(at));
    if (prefix.known && (prefix.uptime_us || !prefix.date.empty())) return at;
  }
  return tag;
}

}  // namespace gpuwitness::kernel_log
