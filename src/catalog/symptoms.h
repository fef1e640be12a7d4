#pragma once

#include "model/symptom.h"

namespace gpuwitness::catalog {

// How much a symptom matters. It outranks the row of its kind or code. Its words are the reason of the same name.
struct SymptomEntry {
  Symptom symptom;
  EventClass event_class;
  Action action;
};

// Null for Symptom::kNone.
const SymptomEntry* find_symptom(Symptom symptom);

}  // namespace gpuwitness::catalog
