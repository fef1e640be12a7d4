// A language of messages: one of the files in catalog/messages. Immutable, so any thread may use it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "catalog/reason.h"
#include "model/message_arguments.h"

namespace gpuwitness::catalog {

// A text that a language lacks is given in English. A test makes sure that none does.
class Language {
 public:
  // English.
  Language() = default;
  // By its name, such as "zh".
  static std::optional<Language> find(std::string_view name);
  static std::vector<Language> all();
  static std::vector<std::string> all_names();

  std::string_view name() const { return messages_->language; }
  bool is_english() const { return messages_ == &en::kMessages; }
  const Messages& messages() const { return *messages_; }

  std::string say(Phrase phrase, const MessageArguments& arguments = {}) const;
  const ReasonText& text_of(Reason reason) const;
  // What people call `own_name` of a group, such as "fell_off_bus" of "kind". One that the catalog lacks is given with
  // spaces for its underscores.
  std::string call(std::string_view group, std::string_view own_name) const;
  // All such words, by "GROUP.NAME".
  std::map<std::string, std::string> names() const;
  // The meaning of an Xid or SXid, from its English.
  std::string translate_meaning(std::string_view english) const;

 private:
  explicit Language(const Messages& messages) : messages_(&messages) {}

  const Messages* messages_ = &en::kMessages;
};

// Replaces each {name} of `text` by that argument, whose own braces stay as they are. Nothing if one is missing.
std::optional<std::string> fill_in(std::string_view text, const MessageArguments& arguments);

}  // namespace gpuwitness::catalog
