#include "sources/kernel_log/parser/parser.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.h"
#include "sources/kernel_log/parser/journal_entry.h"
#include "sources/kernel_log/parser/plain_text.h"
#include "sources/kernel_log/parser/quoting.h"

namespace gpuwitness::kernel_log {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
// No record is this long, even with every byte escaped. Such a line is damaged, and may have a record somewhere in it.
constexpr size_t kOverlongLineBytes = 32768;
// How far to look back for the record that a line may be part of.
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

// Finds the lines of a block that may hold an event. These are the lines with a needle, and those with a colour, a
// no-break space or a tab, any of which can fall inside a needle and hide it.
class CandidateFinder {
 public:
  CandidateFinder(std::string_view block, const Prefilter& needles)
      : needles_(needles),
        block_(block),
        escape_(block.find(kEscape)),
        no_break_space_(block.find(kNoBreakSpace)),
        tab_(block.find('\t')),
        needle_(needles.find(block, 0)) {}

  // An offset in the next candidate line, or kNotFound.
  size_t next() const { return std::min({escape_, no_break_space_, tab_, needle_}); }

  // Moves past the line that ends at `line_end`. In a storm nearly every line has an event, and parsing the next line
  // costs less than searching it first. So it is then a candidate without a search.
  void skip_line(size_t line_end, bool in_storm) {
    if (escape_ < line_end) escape_ = block_.find(kEscape, line_end);
    if (no_break_space_ < line_end) no_break_space_ = block_.find(kNoBreakSpace, line_end);
    if (tab_ < line_end) tab_ = block_.find('\t', line_end);
    if (needle_ > line_end) return;
    const bool has_next_line = line_end + 1 < block_.size();
    needle_ = in_storm && has_next_line ? line_end + 1 : needles_.find(block_, line_end);
  }

 private:
  const Prefilter& needles_;
  std::string_view block_;
  // The offset of the next of each, or kNotFound.
  size_t escape_;
  size_t no_break_space_;
  size_t tab_;
  size_t needle_;
};

size_t start_of_line(std::string_view block, size_t offset) {
  const auto* newline = static_cast<const char*>(::memrchr(block.data(), '\n', offset));
  return newline == nullptr ? 0 : static_cast<size_t>(newline - block.data()) + 1;
}

// Removes the first line from a record of the driver's, and returns it. /dev/kmsg writes a newline as \x0a, rsyslog as
// #012, an export as \n, and some syslog daemons as a space.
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

// Removes the last line from `lines`, and returns it with its newline.
std::string_view consume_last_line(std::string_view& lines) {
  const size_t start = lines.substr(0, lines.size() - 1).rfind('\n') + 1;
  const std::string_view line = lines.substr(start);
  lines = lines.substr(0, start);
  return line;
}

// The kernel starts no message like this, so `text` must start with a prefix, although not with a known one.
bool starts_like_a_prefix(std::string_view text, const Prefix& prefix) {
  if (!prefix.date.empty()) return true;
  const std::string_view first_word = before(trim(text), " ");
  const char first = first_word[0];
  const bool is_ascii = static_cast<unsigned char>(first) < 0x80;
  return is_digit(first) || !is_ascii || contains("{[<\"", {&first, 1}) || contains(first_word, "kernel") ||
         first_word.ends_with(".log:");
}

}  // namespace

void Parser::parse(std::string_view block, const EventSink& sink) { parse(block, sink, {prefilter()}); }

void Parser::parse(std::string_view block, const EventSink& sink, const Screen& screen) {
  CandidateFinder candidates(block, screen.needles);
  size_t previous_end = 0;       // of the previous candidate line; `newlines_` counts those before this offset
  size_t record_above_from = 0;  // `record_above_` describes the text before this offset
  for (size_t hit = candidates.next(); hit != kNotFound; hit = candidates.next()) {
    const size_t start = start_of_line(block, hit);
    const size_t end = std::min(block.find('\n', hit), block.size());
    const std::string_view skipped = block.substr(previous_end, start - previous_end);
    const bool follows_candidate = skipped.size() == 1;  // only its newline lies between them
    newlines_ += count_newlines(skipped.data(), skipped.size());
    if (!follows_candidate) update_quoting_record(skipped);
    previous_end = end;

    Place place{.text = block.substr(start, end - start), .line = newlines_ + 1, .offset = start};
    if (is_indented(place.text)) {
      update_record_above(block.substr(record_above_from, start - record_above_from));
      record_above_from = start;
    }
    if (!screen.admits || screen.admits(place)) parse_line(place.text, place, sink);
    const bool in_storm = follows_candidate && place.part > 0;
    candidates.skip_line(end, in_storm);
  }
  const std::string_view skipped = block.substr(previous_end);
  newlines_ += count_newlines(skipped.data(), skipped.size());
  update_record_above(block.substr(record_above_from));
  update_quoting_record(skipped);
  in_overlong_line_ = block.size() - (block.rfind('\n') + 1) >= kOverlongLineBytes;
}

// The last of `lines` that is not indented starts the record. If all are indented, the earlier record goes on.
void Parser::update_record_above(std::string_view lines) {
  while (!lines.empty()) {
    const std::string_view line = consume_last_line(lines);
    if (is_indented(line) || trim(line).empty()) continue;
    const std::string plain = to_plain(line.substr(0, 512));
    const Prefix prefix = parse_prefix(plain);
    if (!prefix.known) {
      record_above_ = RecordAbove::kNone;
    } else if (has_trusted_later_lines(std::string_view(plain).substr(prefix.size))) {
      record_above_ = RecordAbove::kDriver;
    } else {
      record_above_ = RecordAbove::kOther;
    }
    return;
  }
}

// Syslog gives each line of a record the whole prefix, so only their equal times show that they belong together.
// This looks for a quoted name in the last of `lines`, and in the lines before it that have the same time.
void Parser::update_quoting_record(std::string_view lines) {
  std::optional<uint64_t> record_us;
  for (size_t count = 0; count < kMaxLinesInName && !lines.empty(); ++count) {
    const std::string_view line = consume_last_line(lines).substr(0, 1024);
    const Prefix prefix = parse_prefix(line);
    if (!prefix.known && mode_ == Mode::kLive) continue;  // an old dmesg gives later lines no prefix
    if (!prefix.uptime_us) return;
    if (record_us && *record_us != *prefix.uptime_us) return;
    record_us = prefix.uptime_us;
    if (quotes_long_name(line.substr(prefix.size))) quoting_record_us_ = record_us;
  }
}

void Parser::parse_line(std::string_view line, Place& place, const EventSink& sink) {
  if (is_indented(line) && record_above_ != RecordAbove::kNone) {
    if (record_above_ == RecordAbove::kDriver) parse_later_lines(trim(to_plain(line)), place, sink);
    return;
  }
  // A carriage return ends a record too, and so does the run of NUL bytes that a crash leaves in place of a newline.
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

// `record` is an entry of journalctl -o json, a line of an export, or plain text.
void Parser::parse_record(std::string_view record, Place& place, const EventSink& sink) {
  const auto entry = parse_journal_entry(record);
  if (entry && !entry->from_kernel_log) return;
  if (entry) record = entry->message;
  std::string plain;
  if (!is_plain(record)) {
    plain = to_plain(record);
    record = plain;
  }
  if (entry) {
    place.prefix = {.known = true, .uptime_us = entry->uptime_us, .date = entry->date, .injected = entry->injected};
    parse_message(record, place, sink);
  } else if (mode_ == Mode::kSaved && is_export(record)) {
    for (const std::string_view part : split_at_quotes(record)) {
      if (find_needle(part, 0) != kNotFound) parse_prefixed_text(part, place, sink);
    }
  } else {
    parse_prefixed_text(record, place, sink);
  }
}

// `text` is a prefix, if any, and a message.
void Parser::parse_prefixed_text(std::string_view text, Place& place, const EventSink& sink) {
  place.prefix = parse_prefix(text);
  const std::string_view message = text.substr(place.prefix.size);
  // Only /dev/kmsg has sequence numbers, and there each line is a record. Elsewhere, a line that has the time of a
  // record with a quoted name may be the rest of that name.
  if (place.prefix.uptime_us && !place.prefix.sequence) {
    if (place.prefix.uptime_us == quoting_record_us_) return;
    if (quotes_long_name(message)) quoting_record_us_ = place.prefix.uptime_us;
  }
  const bool recognised = parse_message(message, place, sink);
  if (recognised || place.prefix.known || trim(message).empty()) return;

  const bool is_overlong = text.size() >= kOverlongLineBytes || (in_overlong_line_ && place.offset == 0);
  if (mode_ == Mode::kSaved || is_overlong) {
    search_after_unknown_prefix(message, place, sink);
  } else {
    note_fault_after_unknown_prefix(text, place.prefix);
  }
}

// `message` is all of a record after its prefix. Returns whether it matches a pattern or is the driver's. Either shows
// that the message really starts here.
bool Parser::parse_message(std::string_view message, Place& place, const EventSink& sink) {
  while (message.starts_with(' ')) message.remove_prefix(1);
  // A task can call itself "EDAC MC0: 1 CE" or "NVRM: ", but the start of an Xid is too long for a name.
  if (!message.starts_with("NVRM: Xid (PCI:0") && starts_with_task_name(message)) return false;

  const bool is_from_driver = message.starts_with(kDriverTag);
  std::string_view rest = message;
  const std::string_view first_line = is_from_driver && !is_xid(message) ? consume_record_line(rest) : message;
  const Pattern* pattern = match_message(first_line);
  if (pattern != nullptr) {
    // Once a name has been quoted, any line without a prefix may be a part of one.
    const bool starts_record = place.prefix.known || !quoting_record_us_;
    interpreter_.interpret({first_line, *pattern, starts_record}, place, sink);
    ++place.part;
  } else {
    note_changed_case(message, place.prefix);
  }
  if (has_trusted_later_lines(message)) parse_later_lines(rest, place, sink);
  return pattern != nullptr || is_from_driver;
}

// `text` holds the lines after the first of one of the driver's records.
void Parser::parse_later_lines(std::string_view text, Place& place, const EventSink& sink) {
  while (!text.empty()) {
    const std::string_view line = consume_record_line(text);
    const Pattern* pattern = line.starts_with(kDriverTag) ? match_message(line) : nullptr;
    if (pattern != nullptr) interpreter_.interpret({line, *pattern, /*starts_record=*/false}, place, sink);
    ++place.part;
  }
}

// The message starts after a known prefix inside `text`, if there is one, and otherwise at the leftmost match.
void Parser::search_after_unknown_prefix(std::string_view text, Place& place, const EventSink& sink) {
  const auto match = search_message(text);
  const std::string_view lead = match ? text.substr(0, match->start) : text;
  const size_t inner = find_inner_prefix(lead);
  if (inner != kNotFound && !introduces_quotation(text.substr(0, inner))) {
    const std::string_view outer_date = place.prefix.date;
    place.prefix = parse_prefix(text.substr(inner));
    if (place.prefix.date.empty()) place.prefix.date = outer_date;
    parse_message(text.substr(inner + place.prefix.size), place, sink);
    return;
  }
  if (!match || introduces_quotation(lead)) return;
  std::string_view rest = text.substr(lead.size());
  if (starts_with_task_name(rest) && !is_xid(rest)) return;
  const bool has_later_lines = has_trusted_later_lines(rest);
  const std::string_view first_line = has_later_lines ? consume_record_line(rest) : rest;
  interpreter_.interpret({first_line, *match->pattern, /*starts_record=*/false}, place, sink);
  ++place.part;
  if (has_later_lines) parse_later_lines(rest, place, sink);
}

// A live log does not count such a fault. It is remembered, so that the log is reported as unreadable.
void Parser::note_fault_after_unknown_prefix(std::string_view text, const Prefix& prefix) {
  if (!unreadable_line_.empty() || !starts_like_a_prefix(text, prefix)) return;
  Parser(Mode::kSaved).parse(text, [&](KernelEvent& event, const Place&) {
    if (event.role == KernelEvent::Role::kFault && !event.only_if_gpu) unreadable_line_ = sanitize(trim(text), 200);
  });
}

void Parser::note_changed_case(std::string_view message, const Prefix& prefix) {
  const size_t at = find_changed_case(message);
  if (at == kNotFound || introduces_quotation(message.substr(0, at))) return;
  const std::string head = lower(message.substr(0, 7));
  const bool starts_message = at == 0 || head.starts_with("nvrm") || head == "nvidia-";
  const bool may_start_anywhere = mode_ == Mode::kSaved && !prefix.known;
  if (starts_message || may_start_anywhere) case_changed_ = true;
  if (starts_message && unreadable_line_.empty()) unreadable_line_ = sanitize(message, 200);
}

}  // namespace gpuwitness::kernel_log
