#pragma once

#include <string_view>

#include "model/symptom.h"

namespace gpuwitness::catalog {

// What a symptom means. It outranks the row of its kind or code.
struct SymptomEntry {
  Symptom symptom;
  EventClass event_class;
  Action action;
  std::string_view meaning;
  std::string_view remedy;
};

// Null for Symptom::kNone.
const SymptomEntry* find_symptom(Symptom symptom);

}  // namespace gpuwitness::catalog
