#include "sources/kernel_log/parser/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.h"
#include "sources/kernel_log/parser/journal_entry.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr size_t kNoMatch = std::string_view::npos;
constexpr char kEscape = '\x1b';
constexpr std::string_view kDriverTag = "NVRM: ";
// No record is this long, even with every byte escaped. Such a line is damage, with a record somewhere behind it.
constexpr size_t kOverlongLine = 32768;
constexpr size_t kMaxLinesInName = 1024;

// Byte-wide counters let the compiler use vector instructions.
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
[[gnu::target_clones("avx2", "default")]]
#endif
uint64_t count_newlines(const char* text, size_t size) {
  constexpr size_t kLanes = 32;
  uint64_t total = 0;
  while (size >= kLanes) {
    uint8_t lanes[kLanes] = {};
    for (size_t rounds = std::min<size_t>(size / kLanes, UINT8_MAX); rounds > 0; --rounds) {
      for (size_t i = 0; i < kLanes; ++i) lanes[i] = static_cast<uint8_t>(lanes[i] + (text[i] == '\n' ? 1 : 0));
      text += kLanes;
      size -= kLanes;
    }
    for (const uint8_t lane : lanes) total += lane;
  }
  // Not std::count: clang fails to link a template that only a cloned function uses.
  for (size_t i = 0; i < size; ++i) total += text[i] == '\n' ? 1 : 0;
  return total;
}

std::string without_colours(std::string_view text) {
  std::string out;
  for (size_t at = text.find(kEscape); at != kNoMatch; at = text.find(kEscape)) {
    const size_t end = text.substr(at + 1).starts_with('[') ? text.find_first_not_of("0123456789;", at + 2) : kNoMatch;
    const bool colour = end != kNoMatch && (text[end] == 'm' || text[end] == 'K');  // K is grep's
    out += text.substr(0, colour ? at : at + 1);
    text.remove_prefix(colour ? end + 1 : at + 1);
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

bool is_plain(std::string_view text) {
  return text.find(kEscape) == kNoMatch && !contains(text, kNoBreakSpace) && !contains(text, "\t");
}

std::string made_plain(std::string_view text) { return with_plain_spaces(without_colours(text)); }

// Takes one line of a record of the driver's. The device writes a newline as \x0a, rsyslog as #012, an export as \n,
// and some syslog daemons as a space.
std::string_view consume_record_line(std::string_view& text) {
  for (size_t at = 1; at < text.size(); ++at) {
    std::string_view rest = text.substr(at);
    const bool at_newline =
        consume(rest, "\n") || consume(rest, "\\x0a") || consume(rest, "#012") || consume(rest, "\\n");
    if (!at_newline && !rest.starts_with(" NVRM: ")) continue;
    const std::string_view line = text.substr(0, at);
    text = trim(rest);
    return line;
  }
  return std::exchange(text, {});
}

bool is_xid(std::string_view message) { return message.starts_with("NVRM: Xid"); }

// An Xid quotes a program's name, and a mismatch the version that a program sent. Either can hold a newline.
bool has_trusted_later_lines(std::string_view message) {
  return message.starts_with(kDriverTag) && !is_xid(message) && !message.starts_with("NVRM: API mismatch") &&
         !starts_with_task_name(message);
}

// Whether `lead`, the text before a match, shows that the match is only quoted: by a program, as in
// "sudo[2167]: ... grep 'NVRM: Xid'", or by one of the kernel's messages about a user's file or cgroup.
bool is_quoting(std::string_view lead) {
  for (size_t end = lead.find("]: "); end != kNoMatch; end = lead.find("]: ", end + 1)) {
    const size_t start = lead.substr(0, end).find_last_not_of("0123456789");
    if (start != kNoMatch && start + 1 < end && lead[start] == '[') return true;
  }
  constexpr std::string_view kSigns[] = {"traps: ",     "cgroup",   "cpuset=",   "oom-kill",  "oom_reaper", "audit: ",
                                         "overlayfs: ", "Comm: ",   " comm ",    "process '", "Tasks in /", "Task in /",
                                         "parameter '", "coredump", "Core dump", "fuse: "};
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return contains(lead, sign); });
}

// Whether a user's text that has room for newlines and a message can stand in this record. The list is short on
// purpose: with a coarse clock, a real fault can have the same time as any other record.
bool quotes_a_name(std::string_view message) {
  if (message.starts_with("NVRM")) return message.starts_with("NVRM: API mismatch");
  constexpr std::string_view kSigns[] = {"]: segfault at ", "]: unhandled ", "traps: ",  "process '",
                                         "overlayfs: ",     "parameter '",   "coredump", "Core dump"};
  return std::ranges::any_of(kSigns, [&](std::string_view sign) { return contains(message, sign); });
}

// Takes the last line of `lines`, with its newline.
std::string_view take_last_line(std::string_view& lines) {
  const size_t start = lines.substr(0, lines.size() - 1).rfind('\n') + 1;
  const std::string_view line = lines.substr(start);
  lines = lines.substr(0, start);
  return line;
}

// The kernel starts no message like this, so some prefix must stand before it.
bool starts_like_a_prefix(std::string_view text, const Prefix& prefix) {
  text = trim(text);
  return !prefix.date.empty() || is_digit(text[0]) || contains("{[<\"", text.substr(0, 1)) ||
         contains(before(text, " "), "kernel") || before(text, " ").ends_with(".log:");
}

bool is_export(std::string_view line) {
  line = trim(line.substr(0, 64));
  return line.starts_with('"') || line.starts_with(R"({")") || line.starts_with("[{") || line.starts_with(R"([")");
}

// The strings of a line of JSON or quoted CSV, and the text between them.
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

}  // namespace

OpenLine judge_open_line(std::string_view line) {
  line = trim(line.substr(trim(line).rfind('\0') + 1));
  OpenLine verdict = OpenLine::kNothing;
  Parser(Parser::Mode::kSaved).parse(line, [&](KernelEvent& event, const Place&) {
    const int code = event.code.value_or(0);
    const bool cut_code = event.code && event.line.ends_with(fmt::format("): {}", code));
    const bool cut_word = (event.kind == Kind::kSxid && event.stated == KernelEvent::Stated::kNothing) ||
                          (event.kind == Kind::kXid && code >= 144 && code <= 150 && !contains(event.line, " Link")) ||
                          (event.is_recovery_change() && !contains(after(event.line, ") to 0x"), " "));
    verdict = cut_code ? OpenLine::kCutShort : cut_word ? OpenLine::kClassOpen : OpenLine::kWhole;
  });
  const bool begun = contains(line, "NVRM: Xid") && !contains(after(line, "NVRM: Xid"), ",");
  return verdict == OpenLine::kNothing && begun ? OpenLine::kCutShort : verdict;
}

void Parser::parse(std::string_view block, const EventSink& sink) {
  // A colour escape, a no-break space or a tab can fall inside a needle, so a line that has one is a candidate too.
  size_t escape = block.find(kEscape);
  size_t space = block.find(kNoBreakSpace);
  size_t tab = block.find('\t');
  size_t needle = find_candidate(block, 0);
  size_t counted = 0;
  size_t searched = 0;  // `open_record_` is that at this offset
  for (size_t hit = 0; (hit = std::min({escape, space, tab, needle})) != kNoMatch;) {
    const void* newline = ::memrchr(block.data(), '\n', hit);
    const size_t start =
        newline == nullptr ? 0 : static_cast<size_t>(static_cast<const char*>(newline) - block.data()) + 1;
    const size_t end = std::min(block.find('\n', hit), block.size());
    newlines_ += count_newlines(block.data() + counted, start - counted);
    const bool follows_candidate = start == counted + 1;
    if (!follows_candidate) find_quoting_record(block.substr(counted, start - counted));
    counted = end;
    Place place{.text = block.substr(start, end - start), .line = newlines_ + 1, .offset = start};
    if (is_indented(place.text)) {
      find_open_record(block.substr(searched, start - searched));
      searched = start;
    }
    parse_line(place.text, place, sink);
    if (escape < end) escape = block.find(kEscape, end);
    if (space < end) space = block.find(kNoBreakSpace, end);
    if (tab < end) tab = block.find('\t', end);
    // In a storm each line is a candidate, and parsing the next costs less than searching it first.
    const bool in_storm = follows_candidate && place.part > 0 && end + 1 < block.size();
    if (needle <= end) needle = in_storm ? end + 1 : find_candidate(block, end);
  }
  newlines_ += count_newlines(block.data() + counted, block.size() - counted);
  find_open_record(block.substr(searched));
  find_quoting_record(block.substr(counted));
  in_overlong_line_ = block.size() - (block.rfind('\n') + 1) >= kOverlongLine;
}

// Looks for the last of `lines` that is not indented. Without one, the record that was open before them still is.
void Parser::find_open_record(std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view line = take_last_line(lines);
    if (is_indented(line) || trim(line).empty()) continue;
    const std::string plain = made_plain(line.substr(0, 512));
    const Prefix prefix = parse_prefix(plain);
    if (!prefix.known) {
      open_record_ = OpenRecord::kNone;
    } else {
      open_record_ = has_trusted_later_lines(std::string_view(plain).substr(prefix.size)) ? OpenRecord::kDriver
                                                                                          : OpenRecord::kOther;
    }
    return;
  }
}

// Syslog gives each line of a record the whole prefix, so only their time shows that they belong together. Looks at
// the last of `lines`, and at those before it that have its time.
void Parser::find_quoting_record(std::string_view lines) {
  std::optional<uint64_t> uptime_us;
  for (size_t count = 0; count < kMaxLinesInName && !lines.empty(); ++count) {
    const std::string_view line = take_last_line(lines).substr(0, 1024);
    const Prefix prefix = parse_prefix(line);
    if (!prefix.known && mode_ == Mode::kLive) continue;  // an old dmesg gives later lines no prefix
    if (!prefix.uptime_us || (uptime_us && uptime_us != prefix.uptime_us)) return;
    uptime_us = prefix.uptime_us;
    if (quotes_a_name(line.substr(prefix.size))) quoting_record_us_ = uptime_us;
  }
}

void Parser::parse_line(std::string_view line, Place& place, const EventSink& sink) {
  if (is_indented(line) && open_record_ != OpenRecord::kNone) {
    if (open_record_ == OpenRecord::kDriver) parse_continuation(trim(made_plain(line)), place, sink);
    return;
  }
  // A crash leaves a run of NUL bytes where the end of a line should be.
  size_t next_nul = line.find('\0');
  size_t next_return = line.find('\r');
  for (size_t start = 0; start < line.size();) {
    if (next_nul < start) next_nul = line.find('\0', start);
    if (next_return < start) next_return = line.find('\r', start);
    const size_t end = std::min({next_nul, next_return, line.size()});
    if (end > start) parse_record(line.substr(start, end - start), place, sink);
    start = end + 1;
  }
}

void Parser::parse_record(std::string_view record, Place& place, const EventSink& sink) {
  const auto entry = parse_journal_entry(record);
  if (entry && !entry->from_kernel_log) return;
  if (entry) record = entry->message;
  std::string plain;
  if (!is_plain(record)) record = plain = made_plain(record);
  if (entry) {
    place.prefix = {.known = true, .uptime_us = entry->uptime_us, .date = entry->date, .injected = entry->injected};
    parse_message(record, place, sink);
    return;
  }
  if (mode_ == Mode::kLive || !is_export(record)) return parse_text(record, place, sink);
  for (const std::string_view part : split_at_quotes(record)) {
    if (find_candidate(part, 0) != kNoMatch) parse_text(part, place, sink);
  }
}

// `text` is a prefix, if any, and a message.
void Parser::parse_text(std::string_view text, Place& place, const EventSink& sink) {
  place.prefix = parse_prefix(text);
  const std::string_view message = text.substr(place.prefix.size);
  // The device shows where each record starts.
  if (place.prefix.uptime_us && !place.prefix.sequence) {
    if (place.prefix.uptime_us == quoting_record_us_) return;
    if (quotes_a_name(message)) quoting_record_us_ = place.prefix.uptime_us;
  }
  const bool matched = parse_message(message, place, sink);
  if (matched || place.prefix.known || trim(message).empty()) return;
  const bool is_damaged = text.size() >= kOverlongLine || (in_overlong_line_ && place.offset == 0);
  if (mode_ == Mode::kSaved || is_damaged) return search_unknown_shape(message, place, sink);
  if (!unreadable_line_.empty() || !starts_like_a_prefix(text, place.prefix)) return;
  Parser(Mode::kSaved).parse(text, [&](KernelEvent& event, const Place&) {
    if (event.role == KernelEvent::Role::kFault && !event.only_if_gpu) unreadable_line_ = sanitize(trim(text), 200);
  });
}

// `message` is the whole of a record's message. Tells whether its start matched a pattern.
bool Parser::parse_message(std::string_view message, Place& place, const EventSink& sink) {
  while (message.starts_with(' ')) message.remove_prefix(1);
  // A task can call itself "EDAC MC0: 1 CE" or "NVRM: ", but the start of an Xid is too long for a name.
  if (!message.starts_with("NVRM: Xid (PCI:0") && starts_with_task_name(message)) return false;
  const bool is_drivers = message.starts_with(kDriverTag);
  std::string_view rest = message;
  const std::string_view first_line = is_drivers && !is_xid(message) ? consume_record_line(rest) : message;
  const Pattern* pattern = match_message(first_line);
  if (pattern != nullptr) {
    const bool starts_record = place.prefix.known || !quoting_record_us_;
    interpreter_.interpret({first_line, *pattern, starts_record}, place, sink);
    ++place.part;
  } else if (const size_t at = find_changed_case(message); at != kNoMatch && !is_quoting(message.substr(0, at))) {
    const bool starts_message =
        at == 0 || lower(message.substr(0, 4)) == "nvrm" || lower(message.substr(0, 7)) == "nvidia-";
    if (starts_message || (mode_ == Mode::kSaved && !place.prefix.known)) case_changed_ = true;
    if (starts_message && unreadable_line_.empty()) unreadable_line_ = sanitize(message, 200);
  }
  if (has_trusted_later_lines(message)) parse_continuation(rest, place, sink);
  return pattern != nullptr || is_drivers;
}

void Parser::parse_continuation(std::string_view text, Place& place, const EventSink& sink) {
  while (!text.empty()) {
    const std::string_view line = consume_record_line(text);
    const Pattern* pattern = line.starts_with(kDriverTag) ? match_message(line) : nullptr;
    if (pattern != nullptr) interpreter_.interpret({line, *pattern, false}, place, sink);
    ++place.part;
  }
}

void Parser::search_unknown_shape(std::string_view text, Place& place, const EventSink& sink) {
  const auto match = search_message(text);
  const size_t start = match ? match->start : text.size();
  const size_t inner = find_inner_prefix(text.substr(0, start));
  if (inner != kNoMatch && !is_quoting(text.substr(0, inner))) {
    const std::string_view outer_date = place.prefix.date;
    place.prefix = parse_prefix(text.substr(inner));
    if (place.prefix.date.empty()) place.prefix.date = outer_date;
    parse_message(text.substr(inner + place.prefix.size), place, sink);
    return;
  }
  if (!match || is_quoting(text.substr(0, start))) return;
  std::string_view rest = text.substr(start);
  if (starts_with_task_name(rest) && !is_xid(rest)) return;
  const bool has_later_lines = has_trusted_later_lines(rest);
  const std::string_view first_line = has_later_lines ? consume_record_line(rest) : rest;
  interpreter_.interpret({first_line, *match->pattern, false}, place, sink);
  ++place.part;
  if (has_later_lines) parse_continuation(rest, place, sink);
}

}  // namespace gpuwitness::kernel_log
