#include "kernel/parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/text.h"
#include "kernel/details.h"
#include "kernel/journal_entry.h"

namespace gpuwitness::kernel {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr char kEscape = '\x1b';
constexpr uint64_t kAnnouncementReach = 5;  // lines
constexpr size_t kMostCards = 1024;
constexpr size_t kLongestLead = 256;  // of a message, before the part that matched
constexpr int kThermalStartSxid = 10004;
constexpr int kThermalEndSxid = 10005;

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
  for (size_t at = text.find(kEscape); at != kNone; at = text.find(kEscape)) {
    const size_t end = text.substr(at + 1).starts_with('[') ? text.find_first_not_of("0123456789;", at + 2) : kNone;
    const bool colour = end != kNone && (text[end] == 'm' || text[end] == 'K');  // K is grep's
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

// Takes the text up to the next newline, which the device writes as \x0a and rsyslog as #012.
std::string_view consume_message(std::string_view& text) {
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c != '\n' && c != '\\' && c != '#') continue;
    const std::string_view message = text.substr(0, at);
    if (std::string_view rest = text.substr(at);
        consume(rest, "\n") || consume(rest, "\\x0a") || consume(rest, "#012")) {
      text = rest;
      return message;
    }
  }
  return std::exchange(text, {});
}

// rsyslog: "message repeated 3 times: [ TEXT]"
uint32_t times_repeated(std::string_view before_match) {
  std::string_view text = after(before_match, "message repeated ");
  const auto times = consume_integer<uint32_t>(text);
  return times && text.starts_with(" times: [") ? std::max(*times, 1U) : 1;
}

}  // namespace

OpenLine judge_open_line(std::string_view line) {
  line = trim(line.substr(trim(line).rfind('\0') + 1));
  OpenLine verdict = OpenLine::kNothing;
  Parser().parse(line, [&](KernelEvent& event, const Place&) {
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

void Parser::parse(std::string_view block, const Sink& sink) {
  // A colour escape, a no-break space or a tab can fall inside a needle, so a line that has one is a candidate too.
  size_t escape = block.find(kEscape);
  size_t space = block.find(kNoBreakSpace);
  size_t tab = block.find('\t');
  size_t needle = find_candidate(block, 0);
  size_t counted = 0;
  for (size_t hit = 0; (hit = std::min({escape, space, tab, needle})) != kNone;) {
    const void* newline = ::memrchr(block.data(), '\n', hit);
    const size_t start =
        newline == nullptr ? 0 : static_cast<size_t>(static_cast<const char*>(newline) - block.data()) + 1;
    const size_t end = std::min(block.find('\n', hit), block.size());
    newlines_ += count_newlines(block.data() + counted, start - counted);
    counted = end;
    Place place{.text = block.substr(start, end - start), .line = newlines_ + 1, .offset = start};
    parse_line(place.text, place, sink);
    if (escape < end) escape = block.find(kEscape, end);
    if (space < end) space = block.find(kNoBreakSpace, end);
    if (tab < end) tab = block.find('\t', end);
    if (needle < end) needle = find_candidate(block, end);
  }
  newlines_ += count_newlines(block.data() + counted, block.size() - counted);
}

void Parser::parse_line(std::string_view line, Place& place, const Sink& sink) {
  // A crash leaves a run of NUL bytes where the end of a line should be.
  while (!line.empty()) {
    const auto* end = std::ranges::find_if(line, [](char c) { return c == '\0' || c == '\r'; });
    const std::string_view record(line.begin(), end);
    if (!record.empty()) parse_record(record, place, sink);
    line.remove_prefix(std::min(record.size() + 1, line.size()));
  }
}

void Parser::parse_record(std::string_view record, Place& place, const Sink& sink) {
  const auto entry = parse_journal_entry(record);
  if (entry && !entry->from_kernel_log) return;
  if (entry) record = entry->message;
  std::string plain;
  if (record.find(kEscape) != kNone) record = plain = without_colours(record);
  if (contains(record, kNoBreakSpace) || contains(record, "\t")) record = plain = with_plain_spaces(record);
  place.prefix = entry ? Prefix{.uptime_us = entry->uptime_us, .date = entry->date, .injected = entry->injected}
                       : parse_prefix(record);
  for (size_t prefix_size = place.prefix.size; !record.empty(); prefix_size = 0, ++place.part) {
    parse_message(consume_message(record), prefix_size, place, sink);
  }
}

std::optional<Pci> Parser::announced_gpu(std::string_view before_match, uint64_t line) const {
  if (const auto same_line = first_pci(after(before_match, "NVRM: The NVIDIA GPU "))) return same_line;
  return line - announced_line_ <= kAnnouncementReach ? announced_ : std::nullopt;
}

void Parser::parse_message(std::string_view message, size_t prefix_size, Place& place, const Sink& sink) {
  const auto match = match_line(message);
  if (!match) {
    case_changed_ = case_changed_ || has_changed_case(message);
    return;
  }
  size_t start = std::min(prefix_size, match->start);
  if (match->start - start > kLongestLead) start = match->start;
  KernelEvent event{.line = printable(trim(message.substr(start))), .injected = place.prefix.injected};
  event.kernel_time_us = place.prefix.uptime_us;
  read_details(message, *match, event);
  // Good news must be the message itself, not something quoted inside another.
  const bool quoted = match->start > prefix_size;
  if (quoted) event.recovery_from.reset();
  const std::string_view before_match = message.substr(0, match->start);

  switch (match->pattern->meaning) {
    case Meaning::kGpuAnnounced:
      announced_ = event.pci;
      announced_line_ = place.line;
      return;
    case Meaning::kCardIdentity:
      if (event.pci && !event.injected && cards_.size() < kMostCards) {
        cards_[*event.pci] = printable(after(message.substr(match->start, match->end - match->start), ": GPU-"), 64);
      }
      return;
    case Meaning::kAllClear:
    case Meaning::kDriverLoaded:
      if (quoted) return;
      event.role = match->pattern->meaning == Meaning::kAllClear ? KernelEvent::Role::kAllClear
                                                                 : KernelEvent::Role::kDriverLoaded;
      return sink(event, place);
    case Meaning::kFault:
      break;
  }

  if (match->pattern->address == AddressFrom::kAbove) event.pci = announced_gpu(before_match, place.line);
  if (const auto card = event.pci ? cards_.find(*event.pci) : cards_.end(); card != cards_.end()) {
    event.uuid = "GPU-" + card->second;
    cards_.erase(card);
  }
  event.times = times_repeated(before_match);
  if (event.kind == Kind::kSxid && event.code == kThermalEndSxid) {
    KernelEvent all_clear = event;
    all_clear.role = KernelEvent::Role::kAllClear;
    all_clear.code = kThermalStartSxid;
    sink(all_clear, place);
  }
  sink(event, place);
}

}  // namespace gpuwitness::kernel
