// The shape of a language's file in catalog/messages. In any text, {name} stands for the argument of that name.
#pragma once

#include <span>
#include <string_view>

namespace gpuwitness::catalog {

// What an incident with this reason says.
struct ReasonText {
  std::string_view reason;
  std::string_view summary;
  std::string_view remedy = {};       // empty: the usual words for the incident's action
  std::string_view clears_when = {};  // empty for a kernel line, whose incident closes by rules that all of them share
  // In place of `summary` for a reader who may not see one of its arguments.
  std::string_view public_summary = {};
};

// Any other piece of a message.
struct PhraseText {
  std::string_view phrase;
  std::string_view text;
};

// The meaning of an Xid or SXid, or a part of one, by its English in xid_table.inc or sxid_table.inc.
struct MeaningText {
  std::string_view english;
  std::string_view text;
};

struct Messages {
  std::string_view language;  // as --language takes it
  std::span<const ReasonText> reasons;
  std::span<const PhraseText> phrases;
  std::span<const PhraseText> names;      // by group and name, such as "kind.fell_off_bus"
  std::span<const MeaningText> meanings;  // empty for English
};

}  // namespace gpuwitness::catalog
