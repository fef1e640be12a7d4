#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/time.h"
#include "model/field.h"

namespace gpuwitness {

// One value of a snapshot. No state is ever folded into a number.
struct Reading {
  enum class State : uint8_t { kUnsupported, kUnavailable, kObserved };
  using Value = std::variant<double, bool, std::string, std::vector<std::string>>;

  State state = State::kUnsupported;
  Value value;  // observed only, as are `at` and `fresh`
  Time at{};
  bool fresh = true;
  std::string reason;  // unavailable only

  static Reading observed(Value value, Time at) { return {State::kObserved, std::move(value), at}; }
  static Reading unavailable(std::string why) { return {.state = State::kUnavailable, .reason = std::move(why)}; }

  bool is_observed() const { return state == State::kObserved; }
  // It is kept from this user, which says nothing of the GPU.
  bool is_forbidden() const { return reason == "Insufficient Permissions"; }
  // The value, if it is observed, fresh and of this type.
  template <class T>
  std::optional<T> get() const {
    const T* held = is_observed() && fresh ? std::get_if<T>(&value) : nullptr;
    return held != nullptr ? std::optional<T>(*held) : std::nullopt;
  }
};
constexpr auto names_of(Reading::State) { return name_list("unsupported", "unavailable", "observed"); }

struct Readings {
  std::array<Reading, kFieldCount> all;

  // For a GPU that has not been heard from, of which it is not even known what it supports.
  static Readings unavailable(const std::string& why);

  Reading& operator[](Field field) { return all[static_cast<size_t>(field)]; }
  const Reading& operator[](Field field) const { return all[static_cast<size_t>(field)]; }
  std::optional<double> number(Field field) const { return (*this)[field].get<double>(); }
  std::optional<bool> flag(Field field) const { return (*this)[field].get<bool>(); }
  std::optional<std::string> text(Field field) const { return (*this)[field].get<std::string>(); }
  std::vector<std::string> throttle_reasons() const {
    return (*this)[Field::kThrottleReasons].get<std::vector<std::string>>().value_or(std::vector<std::string>());
  }
  // The values keep their time, and stop counting as evidence.
  void mark_stale();
};

// For people: "71.5", "yes", "sw_power_cap, sync_boost", "unsupported".
std::string to_string(const Reading& reading);
// "software power cap" for "sw_power_cap".
std::string describe_throttle_reasons(const std::vector<std::string>& reasons);

struct Process {
  int pid = 0;
  std::string name;
  std::optional<double> memory_mib;
  std::string job;  // in Slurm
};

}  // namespace gpuwitness
