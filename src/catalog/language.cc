#include "catalog/language.h"

#include <fmt/core.h>

#include "base/text.h"
#include "languages.h"  // kLanguages, which CMake makes from the files in catalog/messages

namespace gpuwitness::catalog {

std::optional<Language> Language::find(std::string_view name) {
  for (const Messages* messages : kLanguages) {
    if (messages->language == name) return Language(*messages);
  }
  return std::nullopt;
}

std::vector<Language> Language::all() {
  std::vector<Language> languages;
  for (const Messages* messages : kLanguages) languages.push_back(Language(*messages));
  return languages;
}

std::vector<std::string> Language::all_names() {
  std::vector<std::string> names;
  for (const Messages* messages : kLanguages) names.emplace_back(messages->language);
  return names;
}

std::string Language::say(Phrase phrase, const MessageArguments& arguments) const {
  const auto row = std::ranges::find(messages_->phrases, phrase.name(), &PhraseText::phrase);
  if (row == messages_->phrases.end()) return Language().say(phrase, arguments);
  return fill_in(row->text, arguments).value_or(std::string(row->text));
}

const ReasonText& Language::text_of(Reason reason) const {
  const auto row = std::ranges::find(messages_->reasons, reason.name(), &ReasonText::reason);
  return row == messages_->reasons.end() ? Language().text_of(reason) : *row;
}

std::string Language::call(std::string_view group, std::string_view own_name) const {
  const auto row = std::ranges::find(messages_->names, fmt::format("{}.{}", group, own_name), &PhraseText::phrase);
  if (row != messages_->names.end()) return std::string(row->text);
  return is_english() ? replace_all(own_name, "_", " ") : Language().call(group, own_name);
}

std::map<std::string, std::string> Language::names() const {
  std::map<std::string, std::string> names;
  for (const Messages* messages : {&en::kMessages, messages_}) {
    for (const PhraseText& row : messages->names) names[std::string(row.phrase)] = row.text;
  }
  return names;
}

std::string Language::translate_meaning(std::string_view english) const {
  if (is_english()) return capitalised(english);
  const auto row = std::ranges::find(messages_->meanings, english, &MeaningText::english);
  if (row != messages_->meanings.end()) return std::string(row->text);
  // An SXid means "unit: problem", and the two are translated apart.
  if (!contains(english, ": ")) return std::string(english);
  return translate_meaning(before(english, ": ")) + say("colon") + translate_meaning(after(english, ": "));
}

std::optional<std::string> fill_in(std::string_view text, const MessageArguments& arguments) {
  std::string filled;
  while (contains(text, "{")) {
    filled += before(text, "{");
    text = after(text, "{");
    const auto argument = arguments.find(before(text, "}"));
    if (argument == arguments.end()) return std::nullopt;
    filled += argument->second;
    text = after(text, "}");
  }
  return filled.append(text);
}

}  // namespace gpuwitness::catalog
