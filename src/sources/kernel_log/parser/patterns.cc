#include "sources/kernel_log/parser/patterns.h"

#include <re2/re2.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "base/text.h"
#include "model/pci.h"

namespace gpuwitness::kernel_log {
namespace {

// The tag of a needle that makes its line a candidate, but belongs to no pattern.
constexpr size_t kNoPattern = SIZE_MAX;

// GPU faults as they look after some tool has changed their letter case.
constexpr std::string_view kInOtherCase[] = {"nvrm: xid (",
                                             "NVRM: XID (",
                                             "sxid (pci:",
                                             "SXID (PCI:",
                                             "gpu has fallen off the bus",
                                             "GPU HAS FALLEN OFF THE BUS",
                                             "rminitadapter failed",
                                             "RMINITADAPTER FAILED"};

std::unique_ptr<RE2> compile(std::string_view regex) {
  std::string source(regex);
  // From release 595 on, the driver's own number for the GPU can follow its tag. That is no nvidia-smi index.
  // Release 515 prints some messages without the colon.
  RE2::GlobalReplace(&source, "NVRM: ", R"(NVRM:? (?:GPU\\d+ )?)");
  RE2::GlobalReplace(&source, "DEVICE", R"((?:[\\w-]{1,24} )?ADDR(?::pcie\\w+)?: )");
  RE2::GlobalReplace(&source, "DISK", R"((?:[a-km-z]|l[^o])[\\w-]*)");  // any but a loop device
  RE2::GlobalReplace(&source, "ADDR", R"([0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}(?:\\.[0-7])?)");
  RE2::Options options(RE2::Latin1);  // otherwise '.' refuses the bytes of a strange process name
  options.set_max_mem(1 << 20);
  return std::make_unique<RE2>(source, options);
}

// A pattern is compiled when its needle first appears, which most never do.
struct Compiled {
  std::once_flag once;
  std::unique_ptr<RE2> regex;
  std::unique_ptr<RE2> unless;
};

// The offset of the first match of the pattern with this index.
std::optional<size_t> match_pattern(size_t index, std::string_view message, RE2::Anchor anchor) {
  if (index == kNoPattern) return std::nullopt;
  static std::vector<Compiled> all(patterns().size());
  const Pattern& pattern = patterns()[index];
  Compiled& compiled = all[index];
  std::call_once(compiled.once, [&] {
    compiled.regex = compile(pattern.regex);
    if (!pattern.unless.empty()) compiled.unless = compile(pattern.unless);
  });
  const re2::StringPiece text(message.data(), message.size());
  re2::StringPiece found;
  if (!compiled.regex->Match(text, 0, text.size(), anchor, &found, 1)) return std::nullopt;
  const auto start = static_cast<size_t>(found.data() - text.data());
  const bool excepted =
      compiled.unless && compiled.unless->Match(text, start + found.size(), text.size(), RE2::ANCHOR_START, nullptr, 0);
  return excepted ? std::nullopt : std::optional(start);
}

// A fast path for the first pattern. A storm has a million such lines, and the regular expression would double its
// cost.
bool is_plain_xid(std::string_view message) {
  if (!consume(message, "NVRM: Xid (PCI:") || !consume_pci(message)) return false;
  return consume(message, "): ") && !message.empty() && is_digit(message[0]);
}

}  // namespace

Prefilter make_prefilter(const std::vector<std::string_view>& more_needles) {
  std::vector<Prefilter::Needle> needles;
  for (size_t i = 0; i < patterns().size(); ++i) {
    for (const std::string_view text : split(patterns()[i].needles, "|")) needles.push_back({text, i});
  }
  // journalctl -o json hides a message that is not UTF-8 in a list of numbers, and splits an injected one.
  for (const std::string_view text : {R"(MESSAGE":[)", R"(MESSAGE": [)", R"(MESSAGE" : [)", R"(ILITY":"1")"})
    needles.push_back({text, kNoPattern});
  for (const std::string_view text : kInOtherCase) needles.push_back({text, kNoPattern});
  for (const std::string_view text : more_needles) needles.push_back({text, kNoPattern});
  return Prefilter(std::move(needles));
}

const Prefilter& prefilter() {
  static const Prefilter kPrefilter = make_prefilter({});
  return kPrefilter;
}

const Pattern* match_message(std::string_view message) {
  if (is_plain_xid(message)) return patterns().data();
  for (const size_t index : prefilter().tags_in(message)) {
    if (match_pattern(index, message, RE2::ANCHOR_START)) return &patterns()[index];
  }
  return nullptr;
}

std::optional<Match> search_message(std::string_view text) {
  std::optional<Match> leftmost;
  for (const size_t index : prefilter().tags_in(text)) {
    const auto start = match_pattern(index, text, RE2::UNANCHORED);
    if (start && (!leftmost || *start < leftmost->start)) leftmost = Match{&patterns()[index], *start};
  }
  return leftmost;
}

size_t find_changed_case(std::string_view text) {
  size_t first = std::string_view::npos;
  for (const std::string_view fault : kInOtherCase) first = std::min(first, text.find(fault));
  return first;
}

size_t find_needle(std::string_view text, size_t from) { return prefilter().find(text, from); }

}  // namespace gpuwitness::kernel_log
