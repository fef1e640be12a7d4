// The names of reasons and phrases. A name that catalog/messages/en.h lacks does not compile.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>

#include "catalog/messages/en.h"

namespace gpuwitness::catalog {

// Why an incident is open, such as "disk_full". It selects the incident's words in every language.
class Reason {
 public:
  consteval Reason(const char* name) : name_(name) {
    if (!find(name_)) throw std::invalid_argument("add this reason to catalog/messages");
  }

  // Nothing for a name that only a later release knows.
  static constexpr std::optional<Reason> find(std::string_view name) {
    for (const ReasonText& row : en::kReasons) {
      if (row.reason == name) return Reason(row);
    }
    return std::nullopt;
  }

  constexpr std::string_view name() const { return name_; }

 private:
  constexpr explicit Reason(const ReasonText& row) : name_(row.reason) {}

  std::string_view name_;
};

// Any other piece of a message, such as "title.recovered".
class Phrase {
 public:
  consteval Phrase(const char* name) : name_(name) {
    if (!find(name_)) throw std::invalid_argument("add this phrase to catalog/messages");
  }

  static constexpr std::optional<Phrase> find(std::string_view name) {
    for (const PhraseText& row : en::kPhrases) {
      if (row.phrase == name) return Phrase(row);
    }
    return std::nullopt;
  }

  constexpr std::string_view name() const { return name_; }

 private:
  constexpr explicit Phrase(const PhraseText& row) : name_(row.phrase) {}

  std::string_view name_;
};

}  // namespace gpuwitness::catalog
