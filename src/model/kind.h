// The kinds of incident, and what is true of all incidents of one kind. The rows are in kinds.inc.
#pragma once

#include "model/enums.h"

namespace gpuwitness {

enum class Kind : uint8_t {
#define KIND(enumerator, ...) enumerator,
#include "model/kinds.inc"
#undef KIND
};

// Where incidents of a kind come from. A check of the host may also use a kind of the kernel log, such as storage.
enum class Origin : uint8_t { kKernelLog, kObservation, kNotice, kNodeCondition };

// What an incident's PCI address names, where it has one.
enum class Addressee : uint8_t {
  kNone,
  kGpu,
  kLikelyGpu,  // called a GPU, but too weak a sign to add one to the inventory
  kSwitch,
  kAdapter,     // a network adapter
  kPcieDevice,  // a GPU, or any other device
};

struct KindInfo {
  std::string_view name;
  Origin origin;
  Addressee addressee;
  // The usual class and action. A code, a symptom or the check that finds the fault can choose others.
  EventClass event_class;
  Action action;
};

inline constexpr KindInfo kKinds[] = {
#define KIND(enumerator, name, origin, addressee, event_class, action) \
  {name, Origin::origin, Addressee::addressee, EventClass::event_class, Action::action},
#include "model/kinds.inc"
#undef KIND
};

constexpr const KindInfo& info_of(Kind kind) { return kKinds[static_cast<size_t>(kind)]; }

inline constexpr auto kKindNames = [] {
  std::array<std::string_view, std::size(kKinds)> names;
  for (size_t i = 0; i < names.size(); ++i) names[i] = kKinds[i].name;
  return names;
}();
constexpr const auto& names_of(Kind) { return kKindNames; }

// Whether its incidents have a number, which NVIDIA's tables explain.
constexpr bool has_code(Kind kind) { return kind == Kind::kXid || kind == Kind::kSxid; }

// Whether a kernel line of this kind proves that there is a GPU at its address.
constexpr bool names_a_gpu(Kind kind) {
  return info_of(kind).origin == Origin::kKernelLog && info_of(kind).addressee == Addressee::kGpu;
}

}  // namespace gpuwitness
