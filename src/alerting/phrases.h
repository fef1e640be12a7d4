// What an incident means, in each language. A notification from the gateway has only its kind, code and action to go
// by.
#pragma once

#include <string>

#include "model/incident.h"

namespace gpuwitness::alerting {

enum class Language : uint8_t { kEnglish, kChinese };
constexpr auto names_of(Language) { return name_list("en", "zh"); }

struct Phrase {
  std::string_view english;
  std::string_view chinese;

  std::string_view in(Language language) const { return language == Language::kChinese ? chinese : english; }
};

// Empty for a code that the catalog lacks.
std::string meaning_of(const Incident& incident, Language language);
std::string remedy_of(const Incident& incident, Language language);
std::string clearing_of(const Incident& incident, Language language);
std::string_view evidence_of(ClosedBy closed_by, Language language);

}  // namespace gpuwitness::alerting
